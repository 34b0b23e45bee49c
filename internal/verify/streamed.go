package verify

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A streamedImage is the core of a v1.Image from an archive or an engine, whose
// layers are listed as they stream by. The library's tarball and daemon packages
// would read the stream again for each layer, or hold all of it in memory.
type streamedImage struct{ manifest, config []byte }

func (i streamedImage) RawManifest() ([]byte, error)      { return i.manifest, nil }
func (i streamedImage) RawConfigFile() ([]byte, error)    { return i.config, nil }
func (streamedImage) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (streamedImage) LayerByDigest(v1.Hash) (partial.CompressedLayer, error) {
	return nil, errors.New("a streamed image keeps only the listings of its layers")
}

// imageFromConfig is for Docker's formats, which have no OCI manifest.
func imageFromConfig(config []byte, layerDigests []string) (v1.Image, error) {
	manifest := v1.Manifest{SchemaVersion: 2, Config: v1.Descriptor{Digest: hashOf(config), Size: int64(len(config))}}
	for _, digest := range layerDigests {
		hash, err := v1.NewHash(digest)
		if err != nil {
			return nil, err
		}
		manifest.Layers = append(manifest.Layers, v1.Descriptor{Digest: hash})
	}
	data, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(streamedImage{data, config})
}

func hashOf(data []byte) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(data))}
}
