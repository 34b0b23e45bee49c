package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"boxbuild/pins"
)

// FromArchive opens an OCI or Docker archive, compressed or not, or a folder
// with an OCI layout. platform chooses among several, and may be empty.
// The file is not needed afterwards.
func FromArchive(ctx context.Context, file string, platform pins.Platform) (*Image, error) {
	image, err := fromArchive(ctx, file, platform)
	if err != nil {
		return nil, fmt.Errorf("cannot read the image archive %s: %w", file, err)
	}
	return image, nil
}

func fromArchive(ctx context.Context, file string, platform pins.Platform) (*Image, error) {
	b := newBundle()
	if err := b.readFile(ctx, file); err != nil {
		return nil, err
	}
	image, err := b.image(file, platform)
	if err != nil {
		return nil, err
	}
	// The layers are listed already, so a damaged one can be reported now.
	_, err = image.read(ctx)
	return image, err
}

func (b *bundle) image(name string, platform pins.Platform) (*Image, error) {
	var docker tarball.Manifest
	if data := b.documents["manifest.json"]; data != nil {
		if err := json.Unmarshal(data, &docker); err != nil {
			return nil, fmt.Errorf("its manifest.json is malformed: %w", err)
		}
	}
	switch {
	case b.documents["index.json"] != nil:
		return b.ociImage(name, platform, docker)
	case len(docker) == 1:
		return b.dockerImage(name, docker[0])
	case len(docker) > 1:
		return nil, errSeveral
	}
	return nil, errors.New("it has neither index.json nor manifest.json: write one with `boxbuild image --output type=oci,dest=FILE` or `docker save`")
}

func (b *bundle) dockerImage(name string, item tarball.Descriptor) (*Image, error) {
	config := b.documents[path.Clean(item.Config)]
	if config == nil {
		return nil, b.missing(item.Config)
	}
	var layers []*layer
	var digests []string
	for _, member := range item.Layers {
		// Docker stores a repeated layer as a link to the first.
		member = cmp.Or(b.links[path.Clean(member)], path.Clean(member))
		if b.layers[member] == nil {
			return nil, b.missing(member)
		}
		layers = append(layers, b.layers[member])
		digests = append(digests, b.layers[member].Digest)
	}
	source, err := imageFromConfig(config, digests)
	if err != nil {
		return nil, err
	}
	return newImage(name, source, func(context.Context, []v1.Hash) ([]*layer, error) { return layers, nil })
}

func (b *bundle) ociImage(name string, platform pins.Platform, docker tarball.Manifest) (*Image, error) {
	source, err := b.chooseFromIndex(platform)
	if err != nil {
		return nil, err
	}
	// Older engines load what manifest.json names, and newer ones what
	// index.json does, so both must name the same images.
	for _, item := range docker {
		if !b.indexHasConfig(b.documents[path.Clean(item.Config)]) {
			return nil, errors.New("its index.json and its manifest.json name different images")
		}
	}
	return newImage(name, source, b.layerBlobs)
}

func (b *bundle) chooseFromIndex(platform pins.Platform) (v1.Image, error) {
	return chooseImage(archivedManifest{b, b.documents["index.json"]}, platform, func(digest v1.Hash) (manifest, error) {
		data, err := b.documentBlob(digest)
		return archivedManifest{b, data}, err
	})
}

// indexHasConfig reports whether index.json's image for a configuration's platform has that configuration.
func (b *bundle) indexHasConfig(data []byte) bool {
	config, err := parseConfig(data)
	if err != nil {
		return false
	}
	source, err := b.chooseFromIndex(platformOf(config))
	if err != nil {
		return false
	}
	digest, err := source.ConfigName()
	return err == nil && digest == hashOf(data)
}

func blobName(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

func (b *bundle) documentBlob(digest v1.Hash) ([]byte, error) {
	data := b.documents[blobName(digest)]
	if data == nil || hashOf(data) != digest {
		return nil, b.missing(blobName(digest))
	}
	return data, nil
}

func (b *bundle) layerBlobs(_ context.Context, digests []v1.Hash) ([]*layer, error) {
	var layers []*layer
	for _, digest := range digests {
		found := b.layers[blobName(digest)]
		if found == nil || found.Digest != digest.String() {
			return nil, b.missing(blobName(digest))
		}
		layers = append(layers, found)
	}
	return layers, nil
}

// An archivedManifest is a manifest in an OCI layout.
type archivedManifest struct {
	bundle *bundle
	data   []byte
}

func (m archivedManifest) RawManifest() ([]byte, error) { return m.data, nil }

func (m archivedManifest) Image() (v1.Image, error) {
	parsed, err := partial.Manifest(m)
	if err != nil {
		return nil, err
	}
	config, err := m.bundle.documentBlob(parsed.Config.Digest)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(streamedImage{m.data, config})
}
