// Package serviceimage takes a service's image from its registry into the download
// cache, and from there into an engine.
//
// The lock has one digest. That names an index or a manifest, which names every other
// part by its digest, so each part is checked against the lock wherever it comes from.
// The parts are ordinary entries of the cache.
package serviceimage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/docker/go-units"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/imagename"
	"boxbuild/internal/registry"
	"boxbuild/pins"
)

const (
	maxDocument = 16 << 20
	maxLayer    = 32 << 30
	// maxParts bounds the layers of a manifest, and the entries of an index.
	maxParts = 500
	// maxDepth bounds the nesting of indexes.
	maxDepth = 4
)

// An Image is what a locked digest names for one platform.
type Image struct {
	// Platform is the image's own. It can differ from the wanted one, since an
	// engine takes a manifest that is in no index whatever it is for.
	Platform pins.Platform

	locked    digest.Digest
	manifest  ocispec.Descriptor
	config    digest.Digest
	documents map[digest.Digest][]byte
	layers    []ocispec.Descriptor
}

// A PlatformError is an index that has no image for a platform.
type PlatformError struct {
	Wanted pins.Platform
	// Offered is printable.
	Offered string
}

func (e *PlatformError) Error() string {
	return fmt.Sprintf("it is not available for %s, only for %s", e.Wanted, e.Offered)
}

// A part is a manifest, an index, a configuration or a layer.
type part struct {
	digest digest.Digest
	// limit is its size, or for a listing the most that is read.
	limit int64
	// listing is set for a manifest or an index, which a registry serves at another address.
	listing bool
}

// partOf refuses what could name a path outside the cache, or fill the disk.
func partOf(d ocispec.Descriptor, limit int64) (part, error) {
	if d.Digest.Validate() != nil || d.Digest.Algorithm() != digest.SHA256 {
		return part{}, fmt.Errorf("it names a part by %.80q, which is not a SHA-256 digest", d.Digest)
	} else if d.Size < 0 || d.Size > limit {
		return part{}, fmt.Errorf("its part %s is over the limit of %s", d.Digest, units.BytesSize(float64(limit)))
	}
	return part{digest: d.Digest, limit: d.Size}, nil
}

// copy passes r to w, and fails unless it was the part.
func (p part) copy(w io.Writer, r io.Reader) error {
	verifier := p.digest.Verifier()
	if n, err := io.Copy(io.MultiWriter(w, verifier), io.LimitReader(r, p.limit+1)); err != nil {
		return err
	} else if !verifier.Verified() || !p.listing && n != p.limit {
		return fmt.Errorf("%w for %s", registry.ErrMismatch, p.digest)
	}
	return nil
}

// A reader returns the checked content of a part that is not a layer.
type reader func(context.Context, part) ([]byte, error)

// A listing is a manifest or an index.
type listing struct {
	MediaType string
	Config    ocispec.Descriptor
	Layers    []ocispec.Descriptor
	Manifests []ocispec.Descriptor
}

func readListing(ctx context.Context, read reader, d digest.Digest) (l listing, data []byte, err error) {
	p, err := partOf(ocispec.Descriptor{Digest: d, Size: maxDocument}, maxDocument)
	if err != nil {
		return l, nil, err
	}
	p.listing = true
	if data, err = read(ctx, p); err != nil {
		return l, nil, err
	}
	if err := json.Unmarshal(data, &l); err != nil {
		return l, nil, fmt.Errorf("its manifest is malformed: %w", err)
	} else if len(l.Layers)+len(l.Manifests) > maxParts {
		return l, nil, fmt.Errorf("its manifest is over the limit of %d entries", maxParts)
	}
	return l, data, nil
}

// resolve follows the digest in ref to the image for a platform. It reads no layer.
func resolve(ctx context.Context, read reader, ref string, platform pins.Platform) (*Image, error) {
	image := &Image{locked: digest.Digest(imagename.Split(ref).Digest)}
	next := image.locked
	for range maxDepth {
		l, data, err := readListing(ctx, read, next)
		if err != nil {
			return nil, err
		}
		if len(l.Manifests) == 0 {
			image.manifest = ocispec.Descriptor{MediaType: cmp.Or(l.MediaType, ocispec.MediaTypeImageManifest), Digest: next, Size: int64(len(data))}
			image.documents = map[digest.Digest][]byte{next: data}
			return image, image.complete(ctx, read, l)
		}
		candidates := registry.CandidatesOf(l.Manifests, platform)
		if len(candidates.Usable) == 0 {
			return nil, &PlatformError{platform, candidates.Offered()}
		}
		next = candidates.Usable[0].Digest
	}
	return nil, errors.New("its indexes are nested too deeply")
}

// complete adds what the image's manifest names.
func (image *Image) complete(ctx context.Context, read reader, manifest listing) error {
	if manifest.Config.Digest == "" {
		return errors.New("it is not an OCI or Docker schema 2 image")
	}
	for _, layer := range manifest.Layers {
		if _, err := partOf(layer, maxLayer); err != nil {
			return err
		}
	}
	p, err := partOf(manifest.Config, maxDocument)
	if err != nil {
		return err
	}
	data, err := read(ctx, p)
	if err != nil {
		return err
	}
	var platform ocispec.Platform
	if err := json.Unmarshal(data, &platform); err != nil {
		return fmt.Errorf("its configuration is malformed: %w", err)
	}
	image.Platform, image.config, image.layers = registry.PlatformOf(platform), p.digest, manifest.Layers
	image.documents[p.digest] = data
	return nil
}

// eachLayer goes on after a failure, so that one run gets all that is available.
func (image *Image) eachLayer(do func(part) error) error {
	var group errgroup.Group
	group.SetLimit(4)
	for _, layer := range image.layers {
		group.Go(func() error { return do(part{digest: layer.Digest, limit: layer.Size}) })
	}
	return group.Wait()
}

// Size is that of its layers, as they are downloaded.
func (image *Image) Size() (size int64) {
	for _, layer := range image.layers {
		size += layer.Size
	}
	return size
}
