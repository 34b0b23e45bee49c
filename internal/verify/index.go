package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/fault"
	"boxbuild/internal/registry"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// maxManifests bounds both the images in an index and the nesting of indexes.
const maxManifests = 64

var (
	errEmptyIndex = errors.New("it holds no image")
	errSeveral    = errors.New("it holds several images for one platform: save just the one to check")
)

// A manifest is an image's manifest or an index, such as a *remote.Descriptor.
type manifest interface {
	RawManifest() ([]byte, error)
	Image() (v1.Image, error)
}

// chooseImage follows indexes down to the one image for a platform. With no
// platform it takes the only image, else the one for this machine's processor.
// The library would take the first match, which need not be the one that an engine runs.
func chooseImage(m manifest, platform pins.Platform, load func(v1.Hash) (manifest, error)) (v1.Image, error) {
	for range maxManifests {
		children, err := childrenOf(m)
		if err != nil {
			return nil, err
		}
		if len(children) == 0 {
			return imageWithinLimits(m)
		}
		child, err := chooseChild(children, platform)
		if err != nil {
			return nil, err
		}
		if m, err = load(child); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its indexes are nested too deeply")
}

// childrenOf ignores the media type: an engine may follow the list in a
// document that claims to be an image.
func childrenOf(m manifest) ([]ocispec.Descriptor, error) {
	data, err := m.RawManifest()
	if err != nil {
		return nil, err
	}
	if len(data) > listing.MaxDocument {
		return nil, fmt.Errorf("its manifest is over the limit of %d MiB", listing.MaxDocument>>20)
	}
	var index ocispec.Index
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("its manifest is malformed: %w", err)
	}
	return index.Manifests, nil
}

func imageWithinLimits(m manifest) (v1.Image, error) {
	parsed, err := partial.Manifest(m)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its manifest is malformed: %w", err)
	case parsed.Config.Digest == v1.Hash{}:
		return nil, errEmptyIndex
	case len(parsed.Layers) > maxLayers:
		return nil, errTooManyLayers
	case parsed.Config.Size < 0 || parsed.Config.Size > listing.MaxDocument:
		// The library reads this many bytes into memory, and takes -1 for no limit.
		return nil, fmt.Errorf("its configuration is over the limit of %d MiB", listing.MaxDocument>>20)
	}
	return m.Image()
}

func chooseChild(children []ocispec.Descriptor, platform pins.Platform) (v1.Hash, error) {
	wanted := cmp.Or(platform, pins.Platform("linux/"+runtime.GOARCH))
	candidates := registry.CandidatesOf(children, wanted)
	usable, all := digestsOf(candidates.Usable), digestsOf(slices.Concat(candidates.Usable, candidates.Others))
	switch {
	case len(all) > maxManifests:
		return v1.Hash{}, fmt.Errorf("its index is over the limit of %d images", maxManifests)
	case len(all) == 0:
		return v1.Hash{}, errEmptyIndex
	case len(all) == 1:
		return v1.NewHash(all[0])
	case len(usable) == 1:
		return v1.NewHash(usable[0])
	case len(usable) == 0:
		return v1.Hash{}, fault.Errorf("it has no image for %s: choose one of %q with %s", wanted, candidates.Offered(), fault.Field("Choice.Platform"))
	}
	return v1.Hash{}, errSeveral
}

// digestsOf has each once, though an image is listed for each of its tags.
func digestsOf(entries []ocispec.Descriptor) (digests []string) {
	for _, entry := range entries {
		digests = append(digests, entry.Digest.String())
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}
