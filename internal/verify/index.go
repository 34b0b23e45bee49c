package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"boxbuild/internal/fault"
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
func childrenOf(m manifest) ([]v1.Descriptor, error) {
	data, err := m.RawManifest()
	if err != nil {
		return nil, err
	}
	if len(data) > listing.MaxDocument {
		return nil, fmt.Errorf("its manifest is over the limit of %d MiB", listing.MaxDocument>>20)
	}
	var index v1.IndexManifest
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

func chooseChild(children []v1.Descriptor, platform pins.Platform) (v1.Hash, error) {
	var all, matching []v1.Hash
	var offered []string
	wanted := cmp.Or(platform, pins.Platform("linux/"+runtime.GOARCH))
	for _, child := range children {
		p := child.Platform
		// Attestations have the platform unknown/unknown, and tags repeat a digest.
		if p != nil && p.OS == "unknown" || slices.Contains(all, child.Digest) {
			continue
		}
		all = append(all, child.Digest)
		if len(all) > maxManifests {
			return v1.Hash{}, fmt.Errorf("its index is over the limit of %d images", maxManifests)
		}
		if p != nil {
			offered = append(offered, p.OS+"/"+p.Architecture)
		}
		if p == nil || pins.Platform(p.OS+"/"+p.Architecture) == wanted {
			matching = append(matching, child.Digest)
		}
	}
	switch {
	case len(all) == 0:
		return v1.Hash{}, errEmptyIndex
	case len(all) == 1:
		return all[0], nil
	case len(matching) == 1:
		return matching[0], nil
	case len(matching) == 0:
		return v1.Hash{}, fault.Errorf("it has no image for %s: choose one of %.200q with %s", wanted, strings.Join(offered, ", "), fault.Field("Choice.Platform"))
	}
	return v1.Hash{}, errSeveral
}
