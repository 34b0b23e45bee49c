package apt

import (
	"cmp"
	"maps"
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// Request says what a box must hold.
type Request struct {
	// Python, Required, Daily and Added are the packages of the stages after the
	// essential set, which needs no naming.
	Python, Required, Daily, Added []pins.AptPackage
	// Installed is the dpkg status file of a base image. It takes the place of
	// the essential set. Its packages stay, and are left out of the result
	// unless one must be upgraded, which then happens in the Python stage.
	Installed []byte
	// Keep is an earlier result. Its packages stay as they are, whether or not
	// the index still lists them, unless they are no longer needed or a new
	// request cannot be met without moving them.
	Keep []pins.Deb
}

// Resolve returns the closure of a request, sorted by name. Each stage is
// closed together with the stages before it. A request that cannot be met is a
// *kind.PinError.
func (ix *Index) Resolve(req Request) ([]pins.Deb, error) {
	installed, err := parseInstalled(req.Installed)
	if err != nil {
		return nil, err
	}
	u := newUniverse(ix, installed, req.Keep)

	var goals []goal
	if len(installed) > 0 {
		goals = stageGoals(pins.StagePython, slices.Collect(maps.Keys(u.installed)))
	} else {
		goals = stageGoals(pins.StageEssential, ix.essential())
		// Maintainer scripts take an awk for granted, though none is essential.
		if len(ix.providers["awk"]) > 0 {
			goals = append(goals, goal{stage: pins.StageEssential, need: choice{{name: "awk"}}})
		}
	}
	for _, stage := range []struct {
		name     pins.Stage
		packages []pins.AptPackage
	}{{pins.StagePython, req.Python}, {pins.StageRequired, req.Required}, {pins.StageDaily, req.Daily}, {pins.StageAdded, req.Added}} {
		var names []string
		for _, name := range stage.packages {
			if len(u.versions(string(name))) == 0 {
				return nil, blame(string(name), ix.unknown(string(name)))
			}
			names = append(names, string(name))
		}
		goals = append(goals, stageGoals(stage.name, names)...)
	}

	chosen, err := solve(u, goals)
	if err != nil {
		return nil, err
	}
	var debs []pins.Deb
	for _, c := range chosen {
		if c.pkg.origin != nil {
			debs = append(debs, c.pkg.deb(c.goal.stage))
		}
	}
	slices.SortFunc(debs, func(a, b pins.Deb) int { return cmp.Compare(a.Name, b.Name) })
	return debs, nil
}

func blame(name string, err error) error {
	return &kind.PinError{Kind: pins.KindApt, Pin: name, Err: err}
}

func (ix *Index) essential() []string {
	var names []string
	for name, versions := range ix.versions {
		if versions[0].essential == "yes" {
			names = append(names, name)
		}
	}
	return names
}

// stageGoals chooses all named packages before it looks at the dependencies of
// any, so that what was asked for settles the alternatives. The names are
// sorted, so that the order of a declaration does not matter.
func stageGoals(stage pins.Stage, names []string) []goal {
	slices.Sort(names)
	var goals []goal
	for _, step := range []goalKind{choosePackage, followPackage} {
		for _, name := range names {
			goals = append(goals, goal{kind: step, stage: stage, need: choice{{name: name}}})
		}
	}
	return goals
}
