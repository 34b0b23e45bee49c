package solve

import (
	"context"
	"errors"
	"fmt"
	"io"

	contentapi "github.com/containerd/containerd/api/services/content/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/engine/images"
)

// writeArchive streams an image from the builder in the form that engines
// load, without its first skip layers.
func writeArchive(ctx context.Context, w io.Writer, b *builder.Builder, image Image, ref string, skip int) error {
	return images.Archive{
		Ref: ref, Manifest: image.descriptor, Config: image.ConfigDigest, Documents: image.blobs, Layers: image.manifest.Layers, Skip: skip,
		CopyLayer: func(w io.Writer, layer ocispec.Descriptor) error { return copyBlob(ctx, w, b, layer) },
	}.Write(w)
}

// copyBlob reads with one streaming call, where the content package's reader
// makes a call for each buffer. The engine checks the bytes against the diffID.
func copyBlob(ctx context.Context, w io.Writer, b *builder.Builder, blob ocispec.Descriptor) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := b.ContentClient().Read(ctx, &contentapi.ReadContentRequest{Digest: blob.Digest.String(), Size: blob.Size})
	for err == nil {
		var chunk *contentapi.ReadContentResponse
		if chunk, err = stream.Recv(); err == nil {
			if _, err := w.Write(chunk.Data); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("lost the builder (%s) while reading a layer: %w\nCheck that it is running, and repeat the command", b.Name, err)
}
