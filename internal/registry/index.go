package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Candidates are the images of an index, divided by whether an engine of one platform would run them.
type Candidates struct {
	// Usable has the lowest variant of the processor first, which every machine can run. As in
	// an engine, the entries that state no platform come last.
	Usable []ocispec.Descriptor
	// Others are for another platform.
	Others []ocispec.Descriptor
}

// CandidatesOf takes the entries of an index, and leaves out attestations.
func CandidatesOf(entries []ocispec.Descriptor, platform pins.Platform) (c Candidates) {
	var unstated []ocispec.Descriptor
	for _, entry := range entries {
		switch {
		case entry.Platform == nil:
			unstated = append(unstated, entry)
		case entry.Platform.OS == "unknown":
		case PlatformOf(*entry.Platform) == platform:
			c.Usable = append(c.Usable, entry)
		default:
			c.Others = append(c.Others, entry)
		}
	}
	slices.SortStableFunc(c.Usable, func(a, b ocispec.Descriptor) int {
		return cmp.Compare(platforms.Normalize(*a.Platform).Variant, platforms.Normalize(*b.Platform).Variant)
	})
	c.Usable = append(c.Usable, unstated...)
	return c
}

// Offered names the platforms of the Others. It is printable.
func (c Candidates) Offered() string {
	var names []string
	for _, entry := range c.Others {
		names = append(names, string(PlatformOf(*entry.Platform)))
	}
	slices.Sort(names)
	return fmt.Sprintf("%.200s", cmp.Or(strings.Join(slices.Compact(names), ", "), "an unknown platform"))
}

// PlatformOf is printable, and has no variant.
func PlatformOf(p ocispec.Platform) pins.Platform {
	p = platforms.Normalize(p)
	return pins.Platform(fmt.Sprintf("%.40s", text.Clean(p.OS+"/"+p.Architecture)))
}
