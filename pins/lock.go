package pins

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Lock is a declaration and the pins that it resolved to.
type Lock struct {
	// Declaration is what was declared when the lock was written.
	Declaration Declaration
	// Boxes holds each box on each platform, sorted by name and then platform.
	Boxes []Box
}

// Box returns one of the lock's boxes on a platform. An empty name stands for
// the only box, or else for [DefaultBox].
func (l Lock) Box(name string, p Platform) (Box, error) {
	names := slices.Sorted(maps.Keys(l.Declaration.Boxes))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	name = cmp.Or(name, DefaultBox)
	if !slices.Contains(names, name) {
		return Box{}, fmt.Errorf("there is no box %q: choose %s", name, strings.Join(names, " or "))
	}
	for _, box := range l.Boxes {
		if box.Name == name && box.Platform == p {
			return box, nil
		}
	}
	return Box{}, fmt.Errorf("nothing is locked for the platform %q: choose %s or %s", p, AMD64, ARM64)
}

// For returns the starting point of a lock for d. Each of d's boxes has what
// follows from d alone, and otherwise the pins of its [Lock.Origin].
func (l Lock) For(d Declaration) Lock {
	d = d.Canonical()
	next := Lock{Declaration: d}
	for _, name := range slices.Sorted(maps.Keys(d.Boxes)) {
		for _, p := range Platforms() {
			system := d.Boxes[name]
			box, _ := l.Origin(Box{Name: name, Platform: p, Release: system.Release})
			box.Name, box.Platform, box.Release = name, p, system.Release
			box.Python, box.Base, box.Snapshot, box.Packages, box.Env = system.Python, system.Base, system.Snapshot, d.Apt, d.Env
			box.AptComponents = d.AptComponents
			box.Agent = d.Agent
			next.Boxes = append(next.Boxes, box)
		}
	}
	return next
}

// Origin returns the box of l from which another takes its pins: one of the same
// release and platform, and if possible of the same name.
func (l Lock) Origin(of Box) (origin Box, found bool) {
	for _, box := range l.Boxes {
		if box.Platform == of.Platform && box.Release == of.Release && (!found || box.Name == of.Name) {
			origin, found = box, true
		}
	}
	return origin, found
}
