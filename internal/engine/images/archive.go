package images

import (
	"archive/tar"
	"encoding/json"
	"io"
	"path"
	"strings"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// An Archive is one image in the form that engines load. It has both OCI's index.json
// and Docker's manifest.json: engines differ in which they read, and accept missing
// layers only from an archive that has both.
type Archive struct {
	// Ref is one of boxbuild's tags.
	Ref      string
	Manifest ocispec.Descriptor
	Config   digest.Digest
	// Documents has the content of those two.
	Documents map[digest.Digest][]byte
	Layers    []ocispec.Descriptor
	// Skip counts the first layers that are left out, because the engine holds them.
	Skip      int
	CopyLayer func(io.Writer, ocispec.Descriptor) error
}

// Write streams the archive.
func (a Archive) Write(w io.Writer) error {
	named := a.Manifest
	_, tag, _ := strings.Cut(a.Ref, ":")
	named.Annotations = map[string]string{images.AnnotationImageName: FullName(a.Ref), ocispec.AnnotationRefName: tag}
	var layerPaths []string
	for _, layer := range a.Layers {
		layerPaths = append(layerPaths, blobPath(layer.Digest))
	}

	archive := tar.NewWriter(w)
	add := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size})
	}
	files := map[string][]byte{}
	for blob, data := range a.Documents {
		files[blobPath(blob)] = data
	}
	for name, value := range map[string]any{
		ocispec.ImageLayoutFile: ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion},
		ocispec.ImageIndexFile:  ocispec.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: []ocispec.Descriptor{named}},
		"manifest.json":         []map[string]any{{"Config": blobPath(a.Config), "RepoTags": []string{a.Ref}, "Layers": layerPaths}},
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

	for _, layer := range a.Layers[a.Skip:] {
		if err := add(blobPath(layer.Digest), layer.Size); err != nil {
			return err
		}
		if err := a.CopyLayer(archive, layer); err != nil {
			return err
		}
	}
	return archive.Close()
}

func blobPath(blob digest.Digest) string {
	return path.Join(ocispec.ImageBlobsDir, blob.Algorithm().String(), blob.Encoded())
}
