package verify

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/files"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// maxManifests bounds the documents that are read on the way to one image.
const maxManifests = 64

// A manifest is an image's manifest, or an index of others.
type manifest struct {
	Manifests []ocispec.Descriptor `json:"manifests"`
	Config    ocispec.Descriptor   `json:"config"`
	Layers    []ocispec.Descriptor `json:"layers"`
}

// chooseManifest follows indexes down to the one image for a platform. With no
// platform it takes the only image, else the one for this machine's processor.
func chooseManifest(top []byte, platform pins.Platform, load func(digest string) ([]byte, error)) (*manifest, error) {
	for range maxManifests {
		if len(top) > listing.MaxDocument {
			return nil, fmt.Errorf("its manifest is over the limit of %d MiB", listing.MaxDocument>>20)
		}
		m := &manifest{}
		if err := json.Unmarshal(top, m); err != nil {
			return nil, fmt.Errorf("its manifest is malformed: %w", err)
		}
		if m.Config.Digest != "" && len(m.Manifests) == 0 {
			if len(m.Layers) > maxLayers {
				return nil, fmt.Errorf("it is over the limit of %d layers", maxLayers)
			}
			return m, nil
		}
		child, err := chooseChild(m.Manifests, platform)
		if err != nil {
			return nil, err
		}
		if top, err = load(child); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its indexes are nested too deeply")
}

func chooseChild(children []ocispec.Descriptor, platform pins.Platform) (string, error) {
	var all, fitting, offered []string
	wanted := cmp.Or(platform, pins.Platform("linux/"+runtime.GOARCH))
	for _, child := range children {
		digest, p := child.Digest.String(), child.Platform
		// Attestations have the platform unknown/unknown, and tags repeat a digest.
		if p != nil && p.OS == "unknown" || slices.Contains(all, digest) {
			continue
		}
		if all = append(all, digest); len(all) > maxManifests {
			return "", fmt.Errorf("its index is over the limit of %d images", maxManifests)
		}
		if p != nil {
			offered = append(offered, p.OS+"/"+p.Architecture)
		}
		if p == nil || pins.Platform(p.OS+"/"+p.Architecture) == wanted {
			fitting = append(fitting, digest)
		}
	}
	switch {
	case len(all) == 0:
		return "", errors.New("it holds no image")
	case len(all) == 1:
		return all[0], nil
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0:
		return "", fmt.Errorf("it has no image for %s: choose one of %.200q with --platform", wanted, strings.Join(offered, ", "))
	}
	return "", errSeveral
}

var errSeveral = errors.New("it holds several images for one platform: save just the one to check")

func readDocument(r io.Reader) ([]byte, error) { return files.ReadAll(r, listing.MaxDocument) }
