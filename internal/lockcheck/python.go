package lockcheck

import (
	"slices"

	"boxbuild/internal/lockfile"
	"boxbuild/internal/pypi"
	"boxbuild/pins"
)

func checkPython(d pins.Declaration, box pins.Box) []Problem {
	target := pypi.TargetOf(d.Boxes[box.Name], box.Platform)
	tools := slices.Clone(box.Devtools)
	if box.Pip.Name != "" {
		tools = append(tools, box.Pip)
	}
	problems := checkVenv("devtools", target, append(slices.Clone(d.Devtools), pins.Requirement{Name: "pip"}), tools)

	shared := map[string]string{}
	for _, stack := range box.Stacks {
		problems = append(problems, checkVenv("stack "+stack.Name, target, d.Stacks[stack.Name], stack.Wheels)...)
		for _, w := range stack.Wheels {
			if other, ok := shared[w.Name]; ok && other != w.Version {
				problems = append(problems, damage(lockfile.Python, w.Name, "one version in all stacks", other+" and "+w.Version))
			}
			shared[w.Name] = w.Version
		}
	}
	return problems
}

// checkVenv checks that wheels are the closure of requirements, no more and no less.
func checkVenv(venv string, target pypi.Target, requirements []pins.Requirement, wheels []pins.Wheel) []Problem {
	var problems []Problem
	report := func(pin, wanted, found string) {
		problems = append(problems, damage(lockfile.Python, pin, wanted, found))
	}
	locked := map[string]pins.Wheel{}
	for _, w := range wheels {
		if _, twice := locked[w.Name]; twice {
			report(w.Name, "one wheel in "+venv, "several")
		}
		locked[w.Name] = w
		if file, ok := pypi.ParseWheelName(w.File); !ok || file.Project != w.Name || !pypi.SameVersion(file.Version, w.Version) {
			report(w.Name, "a wheel of "+w.Version, w.File)
		} else if !target.Accepts(file) {
			report(w.Name, "a wheel for "+target.String(), w.File)
		}
		problems = append(problems, checkFile(lockfile.Python, w.Name, w.Size, w.SHA256)...)
	}

	var roots []string
	for _, r := range requirements {
		roots = append(roots, r.Project())
		if w, ok := locked[r.Project()]; !ok {
			report(r.Project(), "a wheel in "+venv, absent)
		} else if r.Version != "" && !pypi.SameVersion(r.Version, w.Version) {
			report(w.Name, r.Version, w.Version)
		}
	}
	needed := pypi.Closure(wheels, roots)
	for _, w := range wheels {
		if !slices.ContainsFunc(needed, func(n pins.Wheel) bool { return n.Name == w.Name }) {
			report(w.Name, absent, "a wheel that nothing in "+venv+" needs")
		}
		for _, name := range w.Requires {
			if _, ok := locked[name]; !ok {
				report(name, "a wheel in "+venv+", for "+w.Name, absent)
			}
		}
	}
	return problems
}
