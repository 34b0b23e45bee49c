package python

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

const (
	installer  = "pip"
	stacksVenv = "the stacks"
	chosenVenv = "the devtools for the chosen Python"
)

// A venv is a set of requirements that must be installable together, and what a
// box has locked for them.
type venv struct {
	pins.Venv
	// name is shown in messages, and is unique in a box.
	name         string
	target       pypi.Target
	requirements []pins.Requirement
	tool         bool
	store        func(*pins.Box, pins.Venv)
	// blame is set for an addition, which a platform may lack. It builds the
	// error for when every platform lacks it.
	blame func(error) error
}

// atFault blames an error on the declared pin that asked for the venv, if there is one.
func (v venv) atFault(err error) error {
	switch {
	case v.tool:
		return &kind.PinError{Kind: pins.KindPython, Pin: v.Name, Err: err}
	case v.name == chosenVenv:
		return &kind.PinError{Kind: pins.KindConda, Pin: "python", Err: err}
	}
	return err
}

// venvsOf lists the venvs that a declaration asks of a box, in the order of resolving.
func venvsOf(d pins.Declaration, box pins.Box) []venv {
	system := pypi.TargetOf(d.Boxes[box.Name], box.Platform)
	stock := func(name string, requirements []pins.Requirement, store func(*pins.Box, pins.Venv), wheels ...pins.Wheel) venv {
		wheels = slices.DeleteFunc(slices.Clone(wheels), func(w pins.Wheel) bool { return w.Name == "" })
		return venv{Venv: pins.Venv{Python: system.Python, Wheels: wheels}, name: name, target: system, requirements: requirements, store: store}
	}
	venvs := []venv{
		stock("devtools", append(slices.Clone(d.Devtools), pins.Requirement{Name: installer}), storeDevtools, append(slices.Clone(box.Devtools), box.Pip)...),
		stock("uv", uvRequirements(d), storeUV, box.UV),
		stock(stacksVenv, stackRequirements(d), func(b *pins.Box, v pins.Venv) { b.Stacks = splitStacks(d, v.Wheels) }, stackWheels(box)...),
	}

	chosen := system
	if minor, _, ok := box.ChosenPython(); ok && minor != "" {
		chosen.Python = minor
	}
	if chosen != system && len(d.Devtools) > 0 {
		v := venv{Venv: box.ChosenDevtools, name: chosenVenv, target: chosen, requirements: d.Devtools}
		v.Name, v.store = "devtools", func(b *pins.Box, v pins.Venv) { b.ChosenDevtools = v }
		v.blame = func(err error) error {
			return v.atFault(fmt.Errorf("cannot lock the devtools for Python %s: %w\nChoose a Python that they have wheels for", chosen.Python, err))
		}
		venvs = append(venvs, v)
	}
	locked := addedVenvs(box)
	for _, r := range d.Tools {
		venvs = append(venvs, toolVenv(d, r, locked[toolLabel(r.Project())], system, chosen))
	}
	return venvs
}

// addedVenvs returns the additions that a box has locked, by their venv's name.
func addedVenvs(box pins.Box) map[string]pins.Venv {
	added := map[string]pins.Venv{}
	if box.ChosenDevtools.Name != "" {
		added[chosenVenv] = box.ChosenDevtools
	}
	for _, tool := range box.Tools {
		added[toolLabel(tool.Name)] = tool
	}
	return added
}

func storeDevtools(box *pins.Box, v pins.Venv) {
	box.Devtools = nil
	for _, w := range v.Wheels {
		if w.Name == installer {
			box.Pip = w
		} else {
			box.Devtools = append(box.Devtools, w)
		}
	}
}

func uvRequirements(d pins.Declaration) []pins.Requirement {
	if d.UV.Name == "" {
		return nil
	}
	return []pins.Requirement{d.UV}
}

// storeUV takes one wheel: uv needs no other.
func storeUV(box *pins.Box, v pins.Venv) {
	box.UV = pins.Wheel{}
	if len(v.Wheels) > 0 {
		box.UV = v.Wheels[0]
	}
}

func stackRequirements(d pins.Declaration) (all []pins.Requirement) {
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		all = append(all, d.Stacks[name]...)
	}
	return all
}

// stackWheels lists once what several stacks share.
func stackWheels(box pins.Box) (all []pins.Wheel) {
	for _, stack := range box.Stacks {
		for _, w := range stack.Wheels {
			if !slices.ContainsFunc(all, func(other pins.Wheel) bool { return reflect.DeepEqual(w, other) }) {
				all = append(all, w)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b pins.Wheel) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func splitStacks(d pins.Declaration, wheels []pins.Wheel) (stacks []pins.Stack) {
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		stack := pins.Stack{Name: name}
		for _, r := range d.Stacks[name] {
			stack.Requested = append(stack.Requested, r.Project())
		}
		stack.Wheels = pypi.Closure(wheels, stack.Requested)
		stacks = append(stacks, stack)
	}
	return stacks
}
