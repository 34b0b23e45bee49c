//go:build engines

package e2e

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

// Each engine reads another part of an archive, and may convert what it finds there.
func TestEnginesRunAServiceFromTheCache(t *testing.T) {
	for name, start := range rootEngines {
		t.Run(name, func(t *testing.T) {
			host := start(t).Host
			t.Run("Docker's format", func(t *testing.T) {
				checkServiceFromCache(t, newSandboxUserAt(t, host), func(image v1.Image) v1.Image { return image })
			})
			t.Run("OCI's format", func(t *testing.T) {
				checkServiceFromCache(t, newSandboxUserAt(t, host), func(image v1.Image) v1.Image { return asOCI(t, image) })
			})
		})
	}
}

func asOCI(t *testing.T, image v1.Image) v1.Image {
	layers, err := image.Layers()
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	converted := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	for _, layer := range layers {
		converted, err = mutate.Append(converted, mutate.Addendum{Layer: layer, MediaType: types.OCILayer})
		require.NoError(t, err)
	}
	converted, err = mutate.ConfigFile(converted, config)
	require.NoError(t, err)
	return converted
}
