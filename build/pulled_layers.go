package build

import (
	"context"
	"errors"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/files"
	"boxbuild/internal/registry"
)

// maxDocument is far more than a box's manifest or config.
const maxDocument = 4 << 20

// completePull sends the engine the layers of an image that it has pulled only in part. Docker's containerd
// store does not fetch a layer that it has unpacked from another compression, as after a build here.
func (j *job) completePull(ctx context.Context, repository *registry.Repository, image registry.Image, config digest.Digest) (*images.Found, error) {
	archive := images.Archive{
		Ref: images.LoadingRef(config), Manifest: image.Descriptor, Config: config, Layers: image.Layers, Documents: map[digest.Digest][]byte{},
		CopyLayer: func(w io.Writer, layer ocispec.Descriptor) error {
			blob, err := repository.Blob(ctx, layer.Digest)
			if err != nil {
				return err
			}
			_, err = io.Copy(w, blob)
			return errors.Join(err, blob.Close())
		},
	}
	for _, layer := range image.Layers {
		if err := layer.Digest.Validate(); err != nil {
			return nil, err
		}
	}
	for d, open := range map[digest.Digest]func(context.Context, digest.Digest) (io.ReadCloser, error){image.Digest: repository.Manifest, config: repository.Blob} {
		document, err := open(ctx, d)
		if err != nil {
			return nil, err
		}
		archive.Documents[d], err = files.ReadAll(document, maxDocument)
		if err = errors.Join(err, document.Close()); err != nil {
			return nil, err
		}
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
