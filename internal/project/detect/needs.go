package detect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A need is what one file says about a conda package.
type need struct {
	pkg, source string
	// text is the version as the file has it.
	text string
	// allows, if set, is a constraint: the project's tools refuse any other release.
	allows versionRange
	// isAdvice is set if they only warn of another. It then yields where no release would do.
	isAdvice bool
	// wish, if set, is a preference: a release or a series. A guess is ours, and not the file's.
	wish    string
	isGuess bool
	// optional is set if the project can do without the package.
	optional bool
}

// needs have the most important first. To be ranked, they must all be for one package.
type needs []need

// with adds a need, unless it is there already, as when the members of a workspace repeat a range.
func (all needs) with(n need) needs {
	if slices.ContainsFunc(all, func(o need) bool {
		return o.pkg == n.pkg && o.text == n.text && o.wish == n.wish && o.optional == n.optional && !o.isAdvice && (o.allows == nil) == (n.allows == nil)
	}) {
		return all
	}
	return append(slices.Clip(all), n)
}

func (all needs) allow(r release) bool {
	return !slices.ContainsFunc(all, func(n need) bool { return n.allows != nil && !n.allows(r) })
}

func (all needs) constraints() needs {
	return slices.DeleteFunc(slices.Clone(all), func(n need) bool { return n.allows == nil })
}

// relaxed turns each piece of advice into a wish for the first version that it names.
func (all needs) relaxed() needs {
	all = slices.Clone(all)
	for i, n := range all {
		if n.isAdvice {
			all[i].allows, all[i].wish = nil, find(firstVersion(), n.text)
		}
	}
	return all
}

// deciding returns the need with the wish that counts, or else the first constraint or need.
func (all needs) deciding() need {
	rank := func(n need) int {
		return slices.Index([]bool{n.wish != "" && !n.isGuess, n.text != "" && n.allows == nil, n.wish != "", n.allows != nil, true}, true)
	}
	return slices.MinFunc(all, func(a, b need) int { return cmp.Compare(rank(a), rank(b)) })
}

// rank returns the releases that the constraints allow, the best first: those that were
// wished for, then the nearest. Later ones lead, since a version in a file is often a minimum.
func (all needs) rank(available []release) []release {
	decided := all.deciding()
	t, wish := toolchainOf(decided.pkg), parseRelease(decided.wish)
	newest := 0
	for _, r := range available {
		newest = max(newest, r[0])
	}
	// A new major version may not have arrived yet. One that is far ahead is a mistake.
	if wish != nil && wish[0] > newest+2 && !decided.optional && !decided.isGuess {
		return nil
	}
	ranked := slices.DeleteFunc(slices.Clone(available), func(r release) bool { return !all.allow(r) })
	key := func(r release) []int {
		newestFirst := []int{-r[0], -r.first(2, 0)[1], -r.first(3, 0)[2], -r.first(4, 0)[3]}
		shortTerm := 0
		if t.longTerm != nil && !t.longTerm(r[0], newest) {
			shortTerm = 1
		}
		inSeries := len(wish) > t.series && r.startsWith(wish[:t.series])
		switch later := r.compare(wish) > 0; {
		case wish == nil:
			return slices.Concat([]int{shortTerm}, newestFirst)
		case r.startsWith(wish):
			return slices.Concat([]int{0}, newestFirst)
		case inSeries && later:
			return slices.Concat([]int{1}, r.first(4, 0))
		case inSeries:
			return slices.Concat([]int{2}, newestFirst)
		case later:
			return slices.Concat([]int{3, shortTerm}, r.first(t.series, 0), newestFirst)
		}
		return slices.Concat([]int{4, shortTerm}, newestFirst)
	}
	slices.SortStableFunc(ranked, func(a, b release) int { return slices.Compare(key(a), key(b)) })
	return ranked
}

// maxSpecs bounds the tries for a package that conflicts with others, since each takes seconds.
const maxSpecs = 4

// specs returns conda's versions to try, such as "=3.11". None admits a release that a constraint refuses.
func (all needs) specs(available []release) (specs []string) {
	ranked, decided := all.rank(available), all.deciding()
	series, wish := toolchainOf(decided.pkg).series, parseRelease(decided.wish)
	switch {
	case len(ranked) == 0:
		return nil
	case wish == nil && len(all.constraints()) == 0 && toolchainOf(decided.pkg).longTerm == nil:
		return []string{""}
	case len(wish) > series && ranked[0].startsWith(wish[:series]):
		specs = append(specs, all.spec(ranked[0], len(wish), available))
	}
	for _, r := range ranked {
		prefix := r.first(series, 0)
		best := slices.MaxFunc(slices.DeleteFunc(slices.Clone(ranked), func(o release) bool { return !o.startsWith(prefix) }), release.compare)
		if spec := all.spec(best, series, available); !slices.Contains(specs, spec) {
			specs = append(specs, spec)
		}
		if len(specs) == maxSpecs {
			break
		}
	}
	return specs
}

// spec admits a release, and as many as it can of those that share its first n numbers.
func (all needs) spec(r release, n int, available []release) string {
	prefix := r.first(n, 0)
	others := slices.DeleteFunc(slices.Clone(available), func(o release) bool { return !o.startsWith(prefix) })
	others = append(others, prefix.first(max(n, 3), 0), prefix.first(max(n, 3), 999))
	slices.SortFunc(others, release.compare)
	from := len(others)
	for from > 0 && all.allow(others[from-1]) {
		from--
	}
	switch {
	case from == 0:
		return "=" + prefix.String()
	case from < len(others) && others[from].compare(r) <= 0:
		prefix[n-1]++
		return fmt.Sprintf(">=%s,<%s", others[from], prefix)
	case n < min(len(r), 3):
		return all.spec(r, n+1, available)
	}
	return "=" + r.String()
}

// asking returns the needs that a release must meet.
func (all needs) asking() needs {
	if constraints := all.constraints(); len(constraints) > 0 {
		return constraints
	}
	return needs{all.deciding()}
}

func (all needs) asks() string {
	var asks []string
	for _, n := range all.asking() {
		asks = append(asks, strings.TrimSpace(fmt.Sprintf("%s asks for %s %s", n.source, n.pkg, n.text)))
	}
	return strings.Join(asks, ", ")
}

// unmet says that conda-forge has no release that will do.
func (all needs) unmet(available []release) error {
	asking := all.asking()
	has := "no release"
	if len(available) > 0 {
		at, _ := slices.BinarySearchFunc(available, parseRelease(find(firstVersion(), asking[len(asking)-1].text)), release.compare)
		var nearest []string
		for _, r := range available[max(0, at-2):min(at+2, len(available))] {
			nearest = append(nearest, r.String())
		}
		has = "no such release (the nearest are " + strings.Join(nearest, ", ") + ")"
	}
	return fmt.Errorf("%s, and conda-forge has %s", all.asks(), has)
}
