package npm

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"boxbuild/pins"
)

// An answer is the result of one run of npm.
type answer struct {
	tree     tree
	picks    []pick
	warnings string
	// byID has the picks of each release.
	byID map[string][]pick
	// parents has each folder that some platform installs, with those that depend on it. The tool has
	// none, even if its plugins name it as a peer.
	parents map[string][]string
}

func (t tree) id(folder string) string { return t.name(folder) + "@" + t[folder].Version }

// index fills in byID and parents.
func (a *answer) index(s spec) {
	a.byID, a.parents = map[string][]pick{}, map[string][]string{}
	for _, p := range a.picks {
		a.byID[p.Name+"@"+p.Version] = append(a.byID[p.Name+"@"+p.Version], p)
	}
	for _, platform := range pins.Platforms() {
		// A platform that cannot have the tool gets its gap later.
		tool, err := a.tree.forPlatform(platform, s)
		if err == nil {
			a.parents[modules+s.name] = nil
		}
		for _, p := range tool.Packages {
			for _, child := range p.Requires {
				if parents := a.parents[modules+child]; child != s.name && !slices.Contains(parents, modules+p.Path) {
					a.parents[modules+child] = append(parents, modules+p.Path)
				}
			}
		}
	}
}

func (a *answer) installed() []string { return slices.Sorted(maps.Keys(a.parents)) }

// pickOf returns a pick of a folder's release that passes a test. A shrinkwrap's packages have no picks.
func (a *answer) pickOf(folder string, test func(pick) bool) (pick, bool) {
	picks := a.byID[a.tree.id(folder)]
	if i := slices.IndexFunc(picks, test); i >= 0 {
		return picks[i], true
	}
	return pick{}, false
}

func (a *answer) is(folder string, test func(pick) bool) bool {
	_, found := a.pickOf(folder, test)
	return found
}

// askers returns the parents of a folder for whose range npm made a pick that passes a test.
func (a *answer) askers(folder string, test func(pick) bool) []string {
	return slices.DeleteFunc(slices.Clone(a.parents[folder]), func(parent string) bool {
		wanted := a.wanted(parent, folder)
		return !a.is(folder, func(p pick) bool { return p.Wanted == wanted && test(p) })
	})
}

// wanted returns the range that a package gives for a dependency, as npm passes it on.
func (a *answer) wanted(parent, folder string) string {
	for _, e := range a.tree.edges(parent) {
		if e.folder == folder {
			_, wanted := unalias(e.name, strings.TrimSpace(e.wanted))
			return cmp.Or(wanted, "*")
		}
	}
	return "*"
}

// upward yields some folders, then their parents, and so on up to the tool. Each comes once.
func (a *answer) upward(level []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		seen := map[string]bool{}
		for _, folder := range level {
			seen[folder] = true
		}
		for len(level) > 0 && yield(level) {
			var next []string
			for _, folder := range level {
				for _, parent := range a.parents[folder] {
					if !seen[parent] {
						seen[parent], next = true, append(next, parent)
					}
				}
			}
			level = next
		}
	}
}
