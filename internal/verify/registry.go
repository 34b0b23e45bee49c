package verify

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// workers bounds what is unpacked at once. Each may hold a window of 64 MiB.
var workers = min(runtime.NumCPU(), 4)

// FromRegistry opens an image in a registry, with Docker's credentials.
// platform chooses among several, and may be empty.
func (v *Verifier) FromRegistry(ctx context.Context, ref string, platform pins.Platform) (*Image, error) {
	image, err := v.fromRegistry(ctx, ref, platform)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from its registry: %w", ref, err)
	}
	return image, nil
}

func (v *Verifier) fromRegistry(ctx context.Context, ref string, platform pins.Platform) (*Image, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, err
	}
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(v.Fetcher.Web().HTTP().Transport))
	if err != nil {
		return nil, err
	}
	top, err := puller.Get(ctx, parsed)
	if err != nil {
		return nil, err
	}
	// The library checks whatever is asked for by digest against that digest.
	at := parsed.Context().Digest
	m, err := chooseManifest(top.Manifest, platform, func(digest string) ([]byte, error) {
		child, err := puller.Get(ctx, at(digest))
		if err != nil {
			return nil, err
		}
		return child.Manifest, nil
	})
	if err != nil {
		return nil, err
	}
	blob, err := puller.Layer(ctx, at(m.Config.Digest.String()))
	if err != nil {
		return nil, err
	}
	config, err := readBlob(blob, readDocument)
	if err != nil {
		return nil, fmt.Errorf("its configuration: %w", err)
	}
	image, err := parseConfig(ref, config)
	if err != nil {
		return nil, err
	}

	image.read = func(ctx context.Context) ([]*layer, error) {
		layers := make([]*layer, len(m.Layers))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(workers)
		var mu sync.Mutex
		var held listing.Budget
		for i, layer := range m.Layers {
			group.Go(func() (err error) {
				if err = ctx.Err(); err == nil {
					layers[i], err = v.registryLayer(ctx, puller, at(layer.Digest.String()))
				}
				if err != nil {
					return fmt.Errorf("layer %d: %w", i+1, err)
				}
				mu.Lock()
				defer mu.Unlock()
				return held.Add(layers[i].Entries...)
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		return layers, image.matchLayers(layers)
	}
	return image, nil
}

func (v *Verifier) registryLayer(ctx context.Context, puller *remote.Puller, ref name.Digest) (*layer, error) {
	return records.Once(v.Records, "layer", ref.DigestStr(), func() (*layer, error) {
		blob, err := puller.Layer(ctx, ref)
		if err != nil {
			return nil, err
		}
		l, err := readBlob(blob, listLayer)
		if err == nil && l.Digest != ref.DigestStr() {
			err = fmt.Errorf("the registry served %s for it", l.Digest)
		}
		return l, err
	})
}

func readBlob[T any](blob v1.Layer, read func(io.Reader) (T, error)) (value T, err error) {
	r, err := blob.Compressed()
	if err != nil {
		return value, err
	}
	defer func() { _ = r.Close() }()
	return read(r)
}

// baseLayers returns the diffIDs of a box's base image.
func (v *Verifier) baseLayers(ctx context.Context, box pins.Box) ([]string, error) {
	return records.Once(v.Records, "base", []any{box.Base, box.Platform}, func() ([]string, error) {
		base, err := v.FromRegistry(ctx, box.Base, box.Platform)
		if err != nil {
			return nil, err
		}
		return base.DiffIDs, nil
	})
}
