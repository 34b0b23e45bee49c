package serviceimage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/registry"
	"boxbuild/pins"
)

// attempts bounds the tries of a download that is cut short. The library repeats only requests.
const attempts = 3

// A remote is the repository of an image.
type remote struct{ *registry.Repository }

func openRemote(fetcher *fetch.Fetcher, ref string) (remote, error) {
	repository, err := registry.Open(ref, fetcher.Web().HTTP().Transport)
	return remote{repository}, err
}

// download writes a part to w, and calls reset before it starts again.
func (r remote) download(ctx context.Context, p part, w io.Writer, reset func() error) error {
	open := r.Blob
	if p.listing {
		open = r.Manifest
	}
	for try := 1; ; try++ {
		content, err := open(ctx, p.digest)
		if err == nil {
			err = p.copy(w, content)
			_ = content.Close()
		}
		if try == attempts || !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, syscall.ECONNRESET) {
			return err
		}
		if err := reset(); err != nil {
			return err
		}
	}
}

func (r remote) read(ctx context.Context, p part) ([]byte, error) {
	var data bytes.Buffer
	err := r.download(ctx, p, &data, func() error { data.Reset(); return nil })
	return data.Bytes(), err
}

// InRegistry asks the registry for the image's manifest and configuration. It does not use the cache.
func InRegistry(ctx context.Context, fetcher *fetch.Fetcher, ref string, platform pins.Platform) (*Image, error) {
	r, err := openRemote(fetcher, ref)
	if err != nil {
		return nil, err
	}
	return resolve(ctx, r.read, ref, platform)
}

// Probe downloads and checks all of the image, and neither reads nor writes the cache.
func Probe(ctx context.Context, fetcher *fetch.Fetcher, s pins.ServiceImage, platform pins.Platform) error {
	r, err := openRemote(fetcher, s.Pinned())
	if err != nil {
		return err
	}
	image, err := resolve(ctx, r.read, s.Pinned(), platform)
	if err == nil {
		err = image.eachLayer(func(p part) error { return r.download(ctx, p, io.Discard, func() error { return nil }) })
	}
	return explain(ctx, s, err)
}

func title(s pins.ServiceImage) string {
	return fmt.Sprintf("the image of the service %s (%s)", s.Name, s.Pinned())
}

// explain gives a failure its status and its fix.
func explain(ctx context.Context, s pins.ServiceImage, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	e := &fetch.InputError{Pin: title(s), Status: fetch.Unreachable, Tried: []error{err}}
	switch {
	case errors.As(err, new(*fetch.InputError)):
		return err
	case fetch.IsCacheError(err):
		return fmt.Errorf("cannot store %s: %w", title(s), err)
	case errors.Is(err, registry.ErrMismatch):
		e.Status, e.Fix = fetch.Mismatch, fault.Messagef("That part was not kept. A proxy or the registry is altering the image: tell whoever runs it.")
	case errors.Is(err, registry.ErrMissing):
		e.Status, e.Fix = fetch.Gone, fault.Messagef("Push it again, or move the pin with `boxbuild pins update service`.")
	case errors.As(err, new(*PlatformError)):
		e.Status, e.Fix = fetch.Gone, fault.Messagef("Give the service an image for that platform, or choose another with %s.", fault.Field("Choice.Platform"))
	default:
		e.Fix = fault.Messagef("Check the image, the network and HTTPS_PROXY, and run `docker login` if the image is private.")
	}
	return e
}
