package verify

import (
	"context"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/harness"
	"boxbuild/pins"
)

// Unreachable is a pin about which nothing could be learnt.
type Unreachable struct {
	Kind   Kind   `json:"kind"`
	Pin    string `json:"pin"`
	Reason string `json:"reason"`
}

// Availability is how a box's pins stand with their sources.
type Availability struct {
	Served      int
	Differences []Difference
	Unreachable []Unreachable
}

// Upstream downloads every pin of a box again, past the cache.
func Upstream(ctx context.Context, fetcher *fetch.Fetcher, box pins.Box, source *harness.Source) (*Availability, error) {
	findings, err := fetcher.Upstream(ctx, box)
	if err != nil {
		return nil, err
	}
	type pinned struct {
		owner
		version string
	}
	byName := map[string]pinned{fetch.OpencodeInput(box.Opencode).Name: {opencodeOwner, string(box.Opencode.Version)}}
	for _, deb := range append([]pins.Deb{box.Busybox}, box.Debs...) {
		byName[fetch.DebInput(deb).Name] = pinned{owner{KindApt, string(deb.Name)}, deb.Version}
	}
	wheels := wheelsOf(box)
	for _, stack := range box.Stacks {
		wheels = append(wheels, stack.Wheels...)
	}
	for _, wheel := range wheels {
		byName[fetch.WheelInput(wheel).Name] = pinned{owner{KindPython, wheel.Name}, wheel.Version}
	}
	if source.Pin.Commit != "" {
		finding := source.Check(ctx, fetcher)
		findings, byName[finding.Pin] = append(findings, finding), pinned{harnessOwner, "commit " + source.Pin.Commit}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	a := &Availability{}
	for _, finding := range findings {
		switch pin := byName[finding.Pin]; finding.Status {
		case fetch.OK:
			a.Served++
		case fetch.Unreachable:
			a.Unreachable = append(a.Unreachable, Unreachable{pin.kind, pin.pin, finding.Detail})
		default:
			found := strings.TrimSuffix(string(finding.Status)+": "+finding.Detail, ": ")
			a.Differences = append(a.Differences, pin.differs("", pin.version, found))
		}
	}
	sortDifferences(a.Differences)
	return a, nil
}
