package verify

import (
	"context"
	"encoding/json"
	"fmt"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/pins"
)

// Image is an image whose configuration has been read. Its layers are read
// when it is checked.
type Image struct {
	Name     string
	Platform pins.Platform
	DiffIDs  []string

	config imageConfig
	read   func(context.Context) ([]*layer, error)
}

// imageConfig adds Docker's extensions.
type imageConfig struct {
	ocispec.ImageConfig
	Healthcheck    struct{ Test []string }
	OnBuild, Shell []string
}

// parseConfig starts an Image from its configuration document.
func parseConfig(name string, data []byte) (*Image, error) {
	var doc struct {
		OS, Architecture string
		Config           imageConfig
		RootFS           struct {
			DiffIDs []string `json:"diff_ids"`
		}
	}
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("its configuration is malformed: %w", err)
	}
	if len(doc.RootFS.DiffIDs) > maxLayers {
		return nil, fmt.Errorf("it is over the limit of %d layers", maxLayers)
	}
	return &Image{
		Name: name, Platform: pins.Platform(doc.OS + "/" + doc.Architecture),
		config: doc.Config, DiffIDs: doc.RootFS.DiffIDs,
	}, nil
}

// matchLayers makes sure that the layers which were read are those that the
// configuration names, as an engine would.
func (image *Image) matchLayers(layers []*layer) error {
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
