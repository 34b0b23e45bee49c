package verify

import (
	"context"
	"slices"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/serviceimage"
	"boxbuild/pins"
)

// Unreachable is a pin whose sources could not be reached.
type Unreachable struct {
	Kind   pins.Kind `json:"kind"`
	Pin    string    `json:"pin"`
	Reason string    `json:"reason"`
}

// Availability says which of a box's pins their sources still serve.
type Availability struct {
	Served      int
	Differences []Difference
	Unreachable []Unreachable
}

// Upstream downloads each input that has a source again, bypassing the cache. The
// platform chooses among the images of a service.
func Upstream(ctx context.Context, fetcher *fetch.Fetcher, inputs []fetch.Input, platform pins.Platform) (*Availability, error) {
	seen := map[string]bool{"": true}
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(in fetch.Input) bool {
		skip := seen[in.Hash()] || in.Role == pins.BaseImage || in.Read != nil && in.Probe == nil
		seen[in.Hash()] = true
		return skip
	})
	for i, in := range inputs {
		if in.Role == pins.Beside {
			s := pins.ServiceImage{Name: in.Name, Ref: in.Version, Digest: "sha256:" + in.SHA256}
			inputs[i].Probe = func(ctx context.Context, f *fetch.Fetcher) error { return serviceimage.Probe(ctx, f, s, platform) }
		}
	}
	findings, err := fetcher.Upstream(ctx, inputs)
	if err != nil {
		return nil, err
	}
	a := &Availability{}
	for i, finding := range findings {
		switch in := inputs[i]; finding.Status {
		case fetch.OK:
			a.Served++
		case fetch.Unreachable:
			a.Unreachable = append(a.Unreachable, Unreachable{in.Kind, in.Name, finding.Detail})
		default:
			found := strings.TrimSuffix(string(finding.Status)+": "+finding.Detail, ": ")
			a.Differences = append(a.Differences, ownerOf(in.Artifact).differs("", in.Version, found))
		}
	}
	sortDifferences(a.Differences)
	return a, nil
}
