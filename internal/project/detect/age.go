package detect

import (
	"fmt"
	"slices"
)

// wholeVersion is how many numbers name one release, and not a series.
const wholeVersion = 3

// available returns the releases to choose from for some needs, sorted. An exact version in
// boxbuild.toml overrides the minimum age, so a young release is among them only if a file names it.
func (p *planner) available(all needs) []release {
	pkg := all[0].pkg
	named := slices.DeleteFunc(slices.Clone(p.tooNew[pkg]), func(r release) bool { return !all.demand(r) })
	return slices.SortedFunc(slices.Values(slices.Concat(p.releases[pkg], named)), release.compare)
}

// demand reports whether some needs ask for exactly a release.
func (all needs) demand(r release) bool {
	is := func(version string) bool {
		named := parseRelease(version)
		return len(named) >= wholeVersion && named.compare(r) == 0
	}
	next := r.first(wholeVersion, 0)
	next[wholeVersion-1]++
	decided := all.deciding()
	return !decided.isGuess && is(decided.wish) || slices.ContainsFunc(all.constraints(), func(n need) bool {
		return is(find(firstVersion(), n.text)) && !n.allows(next) && !n.allows(release{0})
	})
}

// heldBack returns the release that would be the best for some needs if it were old enough, or nil.
func (p *planner) heldBack(all needs) release {
	pkg := all[0].pkg
	if ranked := all.rank(slices.Concat(p.releases[pkg], p.tooNew[pkg])); len(ranked) > 0 && !ranked[0].isIn(p.available(all)) {
		return ranked[0]
	}
	return nil
}

// unmet says that no release will do.
func (p *planner) unmet(all needs) error {
	if r := p.heldBack(all); r != nil {
		return fmt.Errorf("%s, and conda-forge's %s is under the minimum age, which only an exact version or min-age in boxbuild.toml overrides", all.asks(), r)
	}
	return all.unmet(p.available(all))
}

// wishForYoungGo turns the go line into a wish, if only the release that it names will do and that is
// young. The go command would download just that one, which no lock would then cover.
func (p *planner) wishForYoungGo(all needs) needs {
	if len(all.rank(p.available(all))) > 0 {
		return all
	}
	for _, r := range all.namedGo() {
		if r.isIn(p.tooNew["go"]) {
			return slices.Concat(needs{{pkg: "go", source: all.deciding().source, text: r.String(), wish: r.String()}}, all)
		}
	}
	return all
}
