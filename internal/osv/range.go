package osv

import (
	"cmp"
	"fmt"
	"slices"
)

type versionRange struct {
	Type   string  `json:"type,omitempty"`
	Events []event `json:"events"`
}

type event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty"`
	Limit        string `json:"limit,omitempty"`
}

func (e event) version() string { return cmp.Or(e.Introduced, e.Fixed, e.LastAffected, e.Limit) }

func (e event) opens() bool { return e.Introduced != "" }

// plainRanges returns ranges that the schema's evaluation reads as their authors meant them. Each
// has a start, and each event one version. A type that is unknown counts as the ecosystem's order.
func plainRanges(written []versionRange) (plain []versionRange, _ error) {
	for _, r := range written {
		// Commits say nothing about a released version.
		if r.Type == "GIT" {
			continue
		}
		var events []event
		for _, e := range r.Events {
			for _, one := range []event{{Introduced: e.Introduced}, {Fixed: e.Fixed}, {LastAffected: e.LastAffected}, {Limit: e.Limit}} {
				if len(one.version()) > maxVersion {
					return nil, fmt.Errorf("the version %.40q… is over the limit of %d characters", one.version(), maxVersion)
				} else if one.version() != "" {
					events = append(events, one)
				}
			}
		}
		if len(events) == 0 {
			continue
		}
		if !slices.ContainsFunc(events, event.opens) {
			events = slices.Insert(events, 0, event{Introduced: "0"})
		}
		// Pairs may overlap, and sorted together the first end would close them all.
		size := 2
		for i, e := range events {
			if e.Limit != "" || e.opens() != (i%2 == 0) {
				size = len(events)
			}
		}
		for part := range slices.Chunk(events, size) {
			plain = append(plain, versionRange{Events: part})
		}
	}
	return plain, nil
}

// sort puts the events in the order that includes needs.
func (r versionRange) sort(compare order) {
	slices.SortStableFunc(r.Events, func(a, b event) int {
		if a.Introduced == "0" || b.Introduced == "0" {
			return cmp.Compare(a.afterStart(), b.afterStart())
		}
		return compare(a.version(), b.version())
	})
}

// includes is the schema's IncludedInRanges, for one sorted range.
func (r versionRange) includes(version string, compare order) bool {
	affected, limited, belowLimit := false, false, false
	for _, e := range r.Events {
		switch {
		case e.Limit != "":
			limited, belowLimit = true, belowLimit || e.Limit == "*" || compare(version, e.Limit) < 0
		case e.opens():
			affected = affected || e.Introduced == "0" || compare(version, e.Introduced) >= 0
		case e.Fixed != "":
			affected = affected && compare(version, e.Fixed) < 0
		default:
			affected = affected && compare(version, e.LastAffected) <= 0
		}
	}
	return affected && (!limited || belowLimit)
}

// afterStart is 0 for the event that stands before every version, prereleases of 0 too.
func (e event) afterStart() int {
	if e.Introduced == "0" {
		return 0
	}
	return 1
}
