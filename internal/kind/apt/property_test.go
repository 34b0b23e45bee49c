package apt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

// The model has whole-number versions and shares no code with the resolver.
type (
	modelRelation struct {
		name, op string
		version  int
	}
	modelPackage struct {
		name           string
		version        int
		depends        [][]modelRelation
		provides, bans []modelRelation
	}
)

var modelNames = []string{"a", "b", "c", "d", "e", "f", "v", "w"}

const realNames = 6

func randomModel(r *rand.Rand) (all []modelPackage) {
	relation := func(ops ...string) modelRelation {
		return modelRelation{modelNames[r.IntN(len(modelNames))], ops[r.IntN(len(ops))], 1 + r.IntN(2)}
	}
	for _, name := range modelNames[:realNames] {
		for version := range 1 + r.IntN(2) {
			p := modelPackage{name: name, version: version + 1}
			for range r.IntN(3) {
				var c []modelRelation
				for range 1 + r.IntN(3) {
					c = append(c, relation("", "", "=", ">=", "<<"))
				}
				p.depends = append(p.depends, c)
			}
			for range r.IntN(2) {
				p.provides = append(p.provides, relation("", "="))
			}
			for range r.IntN(2) {
				p.bans = append(p.bans, relation("", "=", "<<"))
			}
			all = append(all, p)
		}
	}
	return all
}

func (p modelPackage) line() string {
	join := func(relations []modelRelation, sep string) string {
		var parts []string
		for _, r := range relations {
			parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s (%s %d)", r.name, r.op, r.version), fmt.Sprintf(" ( %d)", r.version)))
		}
		return strings.Join(parts, sep)
	}
	var depends []string
	for _, c := range p.depends {
		depends = append(depends, join(c, " | "))
	}
	return fmt.Sprintf("%s %d; Depends: %s; Provides: %s; %s: %s", p.name, p.version, strings.Join(depends, ", "),
		join(p.provides, ", "), []string{"Conflicts", "Breaks"}[p.version%2], join(p.bans, ", "))
}

func (p modelPackage) meets(want modelRelation) bool {
	return slices.ContainsFunc(append(slices.Clone(p.provides), modelRelation{p.name, "=", p.version}), func(has modelRelation) bool {
		within := want.op == "=" && has.version == want.version || want.op == ">=" && has.version >= want.version || want.op == "<<" && has.version < want.version
		return has.name == want.name && (want.op == "" || has.op != "" && within)
	})
}

func installable(set []modelPackage, request []pins.AptPackage) bool {
	for _, name := range request {
		if !slices.ContainsFunc(set, func(p modelPackage) bool { return p.name == string(name) }) {
			return false
		}
	}
	for _, p := range set {
		for _, c := range p.depends {
			if !slices.ContainsFunc(set, func(q modelPackage) bool { return slices.ContainsFunc(c, q.meets) }) {
				return false
			}
		}
		if slices.ContainsFunc(set, func(q modelPackage) bool { return q.name != p.name && slices.ContainsFunc(p.bans, q.meets) }) {
			return false
		}
	}
	return true
}

// solvable tries every set that has at most one version of each name.
func solvable(rest, set []modelPackage, request []pins.AptPackage) bool {
	if len(rest) == 0 {
		return installable(set, request)
	}
	taken := len(set) > 0 && set[len(set)-1].name == rest[0].name
	return solvable(rest[1:], set, request) || !taken && solvable(rest[1:], append(set, rest[0]), request)
}

func TestResolverAgreesWithExhaustiveSearch(t *testing.T) {
	t.Parallel()
	const rounds = 3000
	solved := 0
	for seed := range uint64(rounds) {
		r := rand.New(rand.NewPCG(seed, 0))
		model := randomModel(r)
		var lines []string
		for _, p := range model {
			lines = append(lines, p.line())
		}
		req := Request{Python: names(modelNames[r.IntN(realNames)]), Daily: names(modelNames[r.IntN(realNames)])}
		requested := slices.Concat(req.Python, req.Daily)
		about := fmt.Sprintf("seed %d, %v of\n%s", seed, requested, strings.Join(lines, "\n"))

		index := indexOf(t, lines...)
		debs, err := index.Resolve(req)
		require.Equal(t, solvable(model, nil, requested), err == nil, "%s\n%v", about, err)
		if err != nil {
			continue
		}
		solved++
		set := slices.DeleteFunc(slices.Clone(model), func(p modelPackage) bool {
			return !slices.ContainsFunc(debs, func(d pins.Deb) bool { return string(d.Name) == p.name && d.Version == fmt.Sprint(p.version) })
		})
		require.True(t, installable(set, requested), about)
		require.Empty(t, CheckClosure(debs, nil), about)
		require.Empty(t, Unneeded(debs, requested), about)

		r.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		shuffled, err := indexOf(t, lines...).Resolve(req)
		require.NoError(t, err, about)
		require.Equal(t, debs, shuffled, "the order of the index matters: %s", about)

		req.Keep = debs
		for _, ix := range []*Index{index, indexOf(t)} {
			relocked, err := ix.Resolve(req)
			require.NoError(t, err, about)
			require.Subset(t, strings.Fields(summary(debs)), strings.Fields(summary(relocked)), "relocking moved something: %s", about)
			// An older version is a last resort when it is chosen and a first choice
			// once it is kept, so it can make another alternative needless.
			if !slices.ContainsFunc(debs, func(d pins.Deb) bool { return d.Version != index.versions[string(d.Name)][0].version }) {
				require.Equal(t, debs, relocked, "relocking dropped something: %s", about)
			}
		}
	}
	require.InDelta(t, 0.5, float64(solved)/rounds, 0.35, "the model should give both outcomes often")
}
