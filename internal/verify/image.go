package verify

import (
	"context"
	"encoding/json"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"boxbuild/pins"
)

// Image is an image whose configuration has been read. Its layers are read
// when it is checked.
type Image struct {
	Name     string
	Platform pins.Platform
	DiffIDs  []string

	config v1.Config
	source v1.Image
	list   lister
}

// A lister lists the files of the layers with the given digests, in that order.
// It replaces v1.Image's Layers, because listings are cached, and because an
// archive can be read only once.
type lister func(ctx context.Context, digests []v1.Hash) ([]*layer, error)

var errTooManyLayers = fmt.Errorf("it is over the limit of %d layers", maxLayers)

func newImage(name string, source v1.Image, list lister) (*Image, error) {
	data, err := source.RawConfigFile()
	if err != nil {
		return nil, fmt.Errorf("its configuration: %w", err)
	}
	config, err := parseConfig(data)
	if err != nil {
		return nil, err
	}
	image := &Image{Name: name, Platform: platformOf(config), config: config.Config, source: source, list: list}
	for _, diffID := range config.RootFS.DiffIDs {
		image.DiffIDs = append(image.DiffIDs, diffID.String())
	}
	return image, nil
}

// parseConfig rejects trailing data, which v1.ParseConfigFile ignores.
func parseConfig(data []byte) (*v1.ConfigFile, error) {
	var config v1.ConfigFile
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("its configuration is malformed: %w", err)
	}
	if len(config.RootFS.DiffIDs) > maxLayers {
		return nil, errTooManyLayers
	}
	return &config, nil
}

func platformOf(config *v1.ConfigFile) pins.Platform {
	return pins.Platform(config.OS + "/" + config.Architecture)
}

// read lists the layers that the manifest names.
func (image *Image) read(ctx context.Context) ([]*layer, error) {
	manifest, err := image.source.Manifest()
	if err != nil {
		return nil, err
	}
	var digests []v1.Hash
	for _, layer := range manifest.Layers {
		digests = append(digests, layer.Digest)
	}
	layers, err := image.list(ctx, digests)
	if err != nil {
		return nil, err
	}
	return layers, image.checkDiffIDs(layers)
}

// checkDiffIDs checks the layers against the configuration, as an engine would.
func (image *Image) checkDiffIDs(layers []*layer) error {
	if len(layers) != len(image.DiffIDs) {
		return fmt.Errorf("it has %d layers, but its configuration names %d", len(layers), len(image.DiffIDs))
	}
	for i, layer := range layers {
		if layer == nil {
			return fmt.Errorf("layer %d is missing or damaged", i+1)
		}
		if layer.DiffID != image.DiffIDs[i] {
			return fmt.Errorf("layer %d is %s, but its configuration names %.80q", i+1, layer.DiffID, image.DiffIDs[i])
		}
	}
	return nil
}
