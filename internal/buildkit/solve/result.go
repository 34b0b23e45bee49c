package solve

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/content/proxy"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/buildkit/builder"
)

// Result is what a solve made.
type Result struct {
	// Digest is that of the manifest, or of the index for several platforms.
	Digest digest.Digest
	Images []Image
}

// Image is the result for one platform.
type Image struct {
	Platform     string
	ConfigDigest digest.Digest
	DiffIDs      []digest.Digest

	descriptor ocispec.Descriptor
	manifest   ocispec.Manifest
	// blobs holds the manifest and the config as they were written.
	blobs map[digest.Digest][]byte
}

// describe reads back from the builder what it exported.
func describe(ctx context.Context, b *builder.Builder, response *client.SolveResponse) (result *Result, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot read the built image from the builder (%s): %w", b.Name, err)
		}
	}()
	encoded, err := base64.StdEncoding.DecodeString(response.ExporterResponse[exptypes.ExporterImageDescriptorKey])
	if err != nil {
		return nil, err
	}
	var top ocispec.Descriptor
	if err := json.Unmarshal(encoded, &top); err != nil {
		return nil, err
	}

	store := proxy.NewContentStore(b.ContentClient())
	blobs := map[digest.Digest][]byte{}
	read := func(descriptor ocispec.Descriptor, into any) error {
		blob, err := content.ReadBlob(ctx, store, descriptor)
		if err != nil {
			return err
		}
		blobs[descriptor.Digest] = blob
		return json.Unmarshal(blob, into)
	}

	index := ocispec.Index{Manifests: []ocispec.Descriptor{top}}
	if images.IsIndexType(top.MediaType) {
		if err := read(top, &index); err != nil {
			return nil, err
		}
	}
	result = &Result{Digest: top.Digest}
	for _, descriptor := range index.Manifests {
		var manifest ocispec.Manifest
		var config ocispec.Image
		if err := read(descriptor, &manifest); err != nil {
			return nil, err
		}
		if err := read(manifest.Config, &config); err != nil {
			return nil, err
		}
		result.Images = append(result.Images, Image{
			Platform:     platforms.Format(config.Platform),
			ConfigDigest: manifest.Config.Digest,
			DiffIDs:      config.RootFS.DiffIDs,
			descriptor:   descriptor,
			manifest:     manifest,
			blobs:        blobs,
		})
	}
	return result, nil
}
