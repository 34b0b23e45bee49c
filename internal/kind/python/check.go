package python

import (
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	wanted := map[string]bool{}
	for _, v := range venvsOf(d, box) {
		wanted[v.name] = true
		if v.name == stacksVenv {
			checkStacks(&problems, d, v.target, box)
		} else {
			problems = append(problems, v.check()...)
		}
	}
	for name, locked := range addedVenvs(box) {
		if !wanted[name] {
			problems.Add(locked.Name, kind.Nothing, "a venv that is not declared")
		}
	}
	return problems
}

func (v venv) check() (problems kind.Problems) {
	if v.Python != v.target.Python {
		problems.Add(v.Name, "a venv for Python "+v.target.Python, v.Python)
		return problems
	}
	if v.tool && len(v.Commands) == 0 {
		problems.Add(v.Name, "its commands", kind.Nothing)
	}
	checkVenv(&problems, v.name, v.target, v.requirements, v.Wheels)
	return problems
}

func checkStacks(problems *kind.Problems, d pins.Declaration, target pypi.Target, box pins.Box) {
	shared := map[string]string{}
	for _, stack := range box.Stacks {
		checkVenv(problems, "stack "+stack.Name, target, d.Stacks[stack.Name], stack.Wheels)
		for _, w := range stack.Wheels {
			if other, ok := shared[w.Name]; ok && other != w.Version {
				problems.Add(w.Name, "one version in all stacks", other+" and "+w.Version)
			}
			shared[w.Name] = w.Version
		}
	}
}

// checkVenv checks that wheels are the closure of requirements, no more and no less.
func checkVenv(problems *kind.Problems, venv string, target pypi.Target, requirements []pins.Requirement, wheels []pins.Wheel) {
	locked := map[string]pins.Wheel{}
	for _, w := range wheels {
		if _, twice := locked[w.Name]; twice {
			problems.Add(w.Name, "one wheel in "+venv, "several")
		}
		locked[w.Name] = w
		if file, ok := pypi.ParseWheelName(w.File); !ok || file.Project != w.Name || !pypi.SameVersion(file.Version, w.Version) {
			problems.Add(w.Name, "a wheel of "+w.Version, w.File)
		} else if !target.Accepts(file) {
			problems.Add(w.Name, "a wheel for "+target.String(), w.File)
		}
		problems.NeedHash(w.Name, w.Size, w.SHA256)
	}

	var roots []string
	for _, r := range requirements {
		roots = append(roots, r.Project())
		if w, ok := locked[r.Project()]; !ok {
			problems.Add(r.Project(), "a wheel in "+venv, kind.Nothing)
		} else if r.Version != "" && !pypi.SameVersion(r.Version, w.Version) {
			problems.Add(w.Name, r.Version, w.Version)
		}
	}
	needed := pypi.Closure(wheels, roots)
	for _, w := range wheels {
		if !slices.ContainsFunc(needed, func(n pins.Wheel) bool { return n.Name == w.Name }) {
			problems.Add(w.Name, kind.Nothing, "a wheel that nothing in "+venv+" needs")
		}
		for _, name := range w.Requires {
			if _, ok := locked[name]; !ok {
				problems.Add(name, "a wheel in "+venv+", for "+w.Name, kind.Nothing)
			}
		}
	}
}
