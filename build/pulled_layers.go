package build

import (
	"context"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/registry"
)

// completePull sends the engine the layers of an image that it has pulled only in part. Docker's containerd
// store does not fetch a layer that it has unpacked from another compression, as after a build here.
func (j *job) completePull(ctx context.Context, repository *registry.Repository, image registry.Image, config digest.Digest) (*images.Found, error) {
	for _, layer := range image.Layers {
		if err := layer.Digest.Validate(); err != nil {
			return nil, err
		}
	}
	documents, err := repository.Documents(ctx, image.Digest, config)
	if err != nil {
		return nil, err
	}
	archive := images.Archive{
		Ref: images.LoadingRef(config), Manifest: image.Descriptor, Config: config, Layers: image.Layers, Documents: documents,
		CopyLayer: func(w io.Writer, layer ocispec.Descriptor) error {
			blob, err := repository.Blob(ctx, layer.Digest)
			if err != nil {
				return err
			}
			_, err = io.Copy(w, blob)
			return errors.Join(err, blob.Close())
		},
	}
	if err := j.store.Load(ctx, archive.Ref, archive.Write); err != nil {
		return nil, err
	}
	defer j.store.Untag(ctx, archive.Ref)
	found, err := j.store.Find(ctx, archive.Ref)
	if err == nil && (found == nil || found.Partial()) {
		return nil, errors.New("the engine still lacks some of its layers")
	}
	return found, err
}
