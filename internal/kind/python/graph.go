package python

import (
	"iter"
	"slices"
	"strings"

	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

// wheelsOf yields every copy of every wheel of a lock.
func wheelsOf(l pins.Lock) iter.Seq[pins.Wheel] {
	return func(yield func(pins.Wheel) bool) {
		for _, box := range l.Boxes {
			all := slices.Concat(box.Devtools, []pins.Wheel{box.Pip, box.UV}, stackWheels(box))
			for _, added := range addedVenvs(box) {
				all = append(all, added.Wheels...)
			}
			for _, w := range all {
				if !yield(w) {
					return
				}
			}
		}
	}
}

func wheelNamed(wheels []pins.Wheel, name string) (pins.Wheel, bool) {
	if i := slices.IndexFunc(wheels, func(w pins.Wheel) bool { return w.Name == name }); i >= 0 {
		return wheels[i], true
	}
	return pins.Wheel{}, false
}

// reaches reports whether one of names is among the roots or their dependencies.
func reaches(wheels []pins.Wheel, roots []string, names ...string) bool {
	return slices.ContainsFunc(pypi.Closure(wheels, roots), func(w pins.Wheel) bool { return slices.Contains(names, w.Name) })
}

// parentsOf names the wheels that need a package directly, with their versions.
func parentsOf(wheels []pins.Wheel, name string) string {
	var parents []string
	for _, w := range wheels {
		if slices.Contains(w.Requires, name) {
			parents = append(parents, w.Name+" "+w.Version)
		}
	}
	return strings.Join(parents, " or ")
}

// requirerOf returns the wheel of the requirement that is a package, or else of one that brings it in.
func (v venv) requirerOf(wheels []pins.Wheel, name string) (top pins.Wheel) {
	for _, r := range v.requirements {
		if r.Project() == name || top.Name == "" && reaches(wheels, []string{r.Project()}, name) {
			top, _ = wheelNamed(wheels, r.Project())
		}
	}
	return top
}
