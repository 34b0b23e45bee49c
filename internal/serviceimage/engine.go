package serviceimage

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

// Find returns the engine's copy of the image that ref names by its digest, or nil.
func Find(ctx context.Context, store *images.Store, fetcher *fetch.Fetcher, ref string) (*images.Found, error) {
	if found, err := store.Find(ctx, ref); found != nil || err != nil {
		return found, err
	}
	return FindLoaded(ctx, store, fetcher, ref)
}

// FindLoaded is Find for an image that the engine did not pull, and so does not know by ref.
// The manifests in the cache lead from the digest to the image's ID, which is a hash
// of its content too. A tag could be moved, so none is trusted.
func FindLoaded(ctx context.Context, store *images.Store, fetcher *fetch.Fetcher, ref string) (*images.Found, error) {
	platform, err := store.Engine.Platform(ctx)
	if err != nil {
		return nil, err
	}
	image, err := resolve(ctx, cached(fetcher).read, ref, pins.Platform(platform))
	if err != nil {
		// Without the manifests, no ID is known to be this image's.
		return nil, ctx.Err()
	}
	return image.findByID(ctx, store)
}

// findByID tries both kinds of ID: a containerd store's is the manifest's digest.
func (image *Image) findByID(ctx context.Context, store *images.Store) (*images.Found, error) {
	for _, id := range []digest.Digest{image.config, image.manifest.Digest} {
		if found, err := store.Find(ctx, id.String()); err != nil || found != nil && found.ID == id {
			return found, err
		}
	}
	return nil, nil
}

// Load sends the image to an engine, which checks the layers against the configuration.
// It returns the tag by which the image is listed and pruned.
func (c *Cached) Load(ctx context.Context, store *images.Store) (string, error) {
	archive := images.Archive{
		Ref: images.LoadingRef(c.config), Manifest: c.manifest, Config: c.config, Documents: c.documents, Layers: c.layers, CopyLayer: c.copyLayer,
	}
	if err := store.Load(ctx, archive.Ref, archive.Write); err != nil {
		return "", err
	}
	defer store.Untag(ctx, archive.Ref)
	found, err := c.findByID(ctx, store)
	if err != nil {
		return "", err
	} else if found == nil {
		return "", fmt.Errorf("%s changed the image as it loaded it, so it is no longer the locked one; have the engine pull it", store.Engine)
	}
	tag := images.ServiceRef(c.locked)
	return tag, store.Tag(ctx, found.ID.String(), []string{tag})
}

func (c *Cached) copyLayer(w io.Writer, layer ocispec.Descriptor) error {
	file, err := os.Open(c.paths[layer.Digest])
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(w, file)
	return err
}
