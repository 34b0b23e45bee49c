package llb

import (
	"slices"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

// additions returns the layers of a team's packages. An engine loads every layer above
// a changed one again, so those from apt lie above each kind that is larger. The other
// kinds keep their order, in which a later one may replace an earlier one's command.
func (g *graph) additions(core, system bk.State) (layers []bk.State) {
	var apt, conda, python, npm int64
	for _, deb := range g.stage(pins.StageAdded) {
		apt += deb.Size
	}
	for _, p := range g.box.Conda.Packages {
		conda += p.Size
	}
	for _, venv := range append([]pins.Venv{g.box.ChosenDevtools}, g.box.Tools...) {
		for _, wheel := range venv.Wheels {
			python += wheel.Size
		}
	}
	for _, tool := range g.box.NPM {
		for _, p := range tool.Packages {
			npm += p.Size
		}
	}
	aptAfter := 0
	for i, size := range []int64{conda, python, npm} {
		if size > apt {
			aptAfter = i + 1
		}
	}

	var prefix []bk.State
	kinds := []func() []bk.State{
		func() []bk.State {
			prefix = g.conda(core)
			return slices.Concat(prefix, g.condaLinks(core))
		},
		func() []bk.State { return g.pythonTools(core, prefix) },
		func() []bk.State { return g.npm(core) },
	}
	for _, kind := range slices.Insert(kinds, aptAfter, func() []bk.State { return g.addedApt(core, system) }) {
		layers = append(layers, kind()...)
	}
	return layers
}
