package verify

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/registry"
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
	puller, err := registry.NewPuller(v.Fetcher.Web().HTTP().Transport)
	if err != nil {
		return nil, err
	}
	top, err := puller.Get(ctx, parsed)
	if err != nil {
		return nil, err
	}
	// The library checks whatever is requested by digest against that digest.
	repository := parsed.Context()
	source, err := chooseImage(top, platform, func(digest v1.Hash) (manifest, error) {
		return puller.Get(ctx, repository.Digest(digest.String()))
	})
	if err != nil {
		return nil, err
	}
	return newImage(ref, source, registryLayers{puller, repository, v.Records}.list)
}

// registryLayers downloads layers from the image's own repository. The layers of
// the library's v1.Image would also try any URL that the manifest gives.
type registryLayers struct {
	puller     *remote.Puller
	repository name.Repository
	records    records.Store
}

func (r registryLayers) list(ctx context.Context, digests []v1.Hash) ([]*layer, error) {
	layers := make([]*layer, len(digests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	var mu sync.Mutex
	var held listing.Budget
	for i, digest := range digests {
		group.Go(func() (err error) {
			if layers[i], err = r.listOne(ctx, digest.String()); err != nil {
				return fmt.Errorf("layer %d: %w", i+1, err)
			}
			mu.Lock()
			defer mu.Unlock()
			return held.Add(layers[i].Entries...)
		})
	}
	return layers, group.Wait()
}

func (r registryLayers) listOne(ctx context.Context, digest string) (*layer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return records.Once(r.records, "layer", digest, func() (*layer, error) {
		blob, err := r.puller.Layer(ctx, r.repository.Digest(digest))
		if err != nil {
			return nil, err
		}
		content, err := blob.Compressed()
		if err != nil {
			return nil, err
		}
		defer func() { _ = content.Close() }()
		l, err := listLayer(content)
		if err == nil && l.Digest != digest {
			err = fmt.Errorf("the registry served %s for it", l.Digest)
		}
		return l, err
	})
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
