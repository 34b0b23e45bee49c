package solve

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	contentapi "github.com/containerd/containerd/api/services/content/v1"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/buildkit/builder"
	ours "boxbuild/internal/engine/images"
)

// writeArchive streams an image from the builder in the form that engines
// load, without its first skip layers. Engines accept that gap only from an
// archive that has both OCI's index.json and Docker's manifest.json.
func writeArchive(ctx context.Context, w io.Writer, b *builder.Builder, image Image, ref string, skip int) error {
	named := image.descriptor
	_, tag, _ := strings.Cut(ref, ":")
	named.Annotations = map[string]string{images.AnnotationImageName: ours.FullName(ref), ocispec.AnnotationRefName: tag}
	var layerPaths []string
	for _, layer := range image.manifest.Layers {
		layerPaths = append(layerPaths, blobPath(layer.Digest))
	}

	archive := tar.NewWriter(w)
	add := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size})
	}
	files := map[string][]byte{}
	for blob, data := range image.blobs {
		files[blobPath(blob)] = data
	}
	for name, value := range map[string]any{
		ocispec.ImageLayoutFile: ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion},
		ocispec.ImageIndexFile:  ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: []ocispec.Descriptor{named}},
		"manifest.json":         []map[string]any{{"Config": blobPath(image.ConfigDigest), "RepoTags": []string{ref}, "Layers": layerPaths}},
	} {
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		files[name] = data
	}
	for name, data := range files {
		if err := add(name, int64(len(data))); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}

	for _, layer := range image.manifest.Layers[skip:] {
		if err := add(blobPath(layer.Digest), layer.Size); err != nil {
			return err
		}
		if err := copyBlob(ctx, archive, b, layer); err != nil {
			return err
		}
	}
	return archive.Close()
}

func blobPath(blob digest.Digest) string {
	return path.Join(ocispec.ImageBlobsDir, blob.Algorithm().String(), blob.Encoded())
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
