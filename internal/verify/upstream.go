package verify

import (
	"context"
	"slices"
	"strings"

	"boxbuild/internal/fetch"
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

// Upstream downloads each input that has a source again, bypassing the cache.
func Upstream(ctx context.Context, fetcher *fetch.Fetcher, inputs []fetch.Input) (*Availability, error) {
	seen := map[string]bool{"": true}
	inputs = slices.DeleteFunc(slices.Clone(inputs), func(in fetch.Input) bool {
		skip := seen[in.Hash()] || in.Role == pins.BaseImage || in.Role == pins.Beside || in.Read != nil && in.Probe == nil
		seen[in.Hash()] = true
		return skip
	})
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
