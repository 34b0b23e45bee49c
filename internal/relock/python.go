package relock

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"boxbuild/internal/lockfile"
	"boxbuild/internal/pypi"
	"boxbuild/pins"
)

const installer = "pip"

func pythonItems(box pins.Box) []Item {
	var items []Item
	add := func(group string, wheels ...pins.Wheel) {
		for _, w := range wheels {
			items = append(items, Item{Kind: lockfile.Python, Name: w.Name, Version: w.Version, Group: group, File: w.File, Size: w.Size, SHA256: w.SHA256})
		}
	}
	add("devtools", toolWheels(box)...)
	for _, stack := range box.Stacks {
		add("stack "+stack.Name, stack.Wheels...)
	}
	return items
}

func toolWheels(box pins.Box) []pins.Wheel {
	if box.Pip.Name == "" {
		return box.Devtools
	}
	return append(slices.Clone(box.Devtools), box.Pip)
}

func stackWheels(box pins.Box) []pins.Wheel {
	var wheels []pins.Wheel
	for _, stack := range box.Stacks {
		wheels = append(wheels, stack.Wheels...)
	}
	return wheels
}

// A venv is a set of requirements that must be installable together.
type venv struct {
	name         string
	requirements []pins.Requirement
	// locked returns the venv's wheels in a box.
	locked func(pins.Box) []pins.Wheel
}

func (j *job) python(ctx context.Context, move bool) error {
	d := j.next.Declaration
	tools := venv{"devtools", append(slices.Clone(d.Devtools), pins.Requirement{Name: installer}), toolWheels}
	stacks := venv{name: "the stacks", locked: stackWheels}
	for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
		stacks.requirements = append(stacks.requirements, d.Stacks[name]...)
	}
	resolver, err := j.startUV(ctx)
	if err != nil {
		return err
	}
	defer resolver.close()
	p := &pythonJob{job: j, uv: resolver, move: move, files: newWheelFinder(j.Env)}

	toolsOf, err := p.lock(ctx, tools)
	if err != nil {
		return err
	}
	stacksOf, err := p.lock(ctx, stacks)
	if err != nil {
		return err
	}
	for i := range j.next.Boxes {
		box := &j.next.Boxes[i]
		box.Devtools, box.Stacks = nil, nil
		for _, w := range toolsOf[i] {
			if w.Name == installer {
				box.Pip = w
			} else {
				box.Devtools = append(box.Devtools, w)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(d.Stacks)) {
			stack := pins.Stack{Name: name}
			for _, r := range d.Stacks[name] {
				stack.Requested = append(stack.Requested, r.Project())
			}
			stack.Wheels = pypi.Closure(stacksOf[i], stack.Requested)
			box.Stacks = append(box.Stacks, stack)
		}
	}
	return nil
}

type pythonJob struct {
	*job
	uv    *uv
	files *wheelFinder
	move  bool
}

func (p *pythonJob) target(box pins.Box) pypi.Target {
	return pypi.TargetOf(p.next.Declaration.Boxes[box.Name], box.Platform)
}

// lock returns a venv's wheels for each box.
func (p *pythonJob) lock(ctx context.Context, v venv) ([][]pins.Wheel, error) {
	result := make([][]pins.Wheel, len(p.next.Boxes))
	if len(v.requirements) == 0 {
		return result, nil
	}
	p.logf("resolving %s", v.name)
	// Each box prefers what the boxes before it got, so they agree wherever they can.
	preferred := map[string]string{}
	for i, box := range p.next.Boxes {
		old := v.locked(box)
		if !p.move {
			for _, w := range old {
				preferred[w.Name] = w.Version
			}
		}
		wheels, err := p.uv.resolve(ctx, p.target(box), v.requirements, preferred)
		if err == nil {
			err = p.addFiles(ctx, box, wheels, old)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot lock %s for %s: %w", v.name, lockfile.Target(box), err)
		}
		for _, w := range wheels {
			preferred[w.Name] = w.Version
		}
		result[i] = wheels
	}
	if p.move {
		return result, p.noteHeld(ctx, v)
	}
	return result, nil
}

// addFiles gives each resolved version its file: the locked one if that is still good.
func (p *pythonJob) addFiles(ctx context.Context, box pins.Box, wheels, old []pins.Wheel) error {
	target := p.target(box)
	var missing []*pins.Wheel
	for i := range wheels {
		w := &wheels[i]
		if at := slices.IndexFunc(old, func(o pins.Wheel) bool { return o.Name == w.Name && o.Version == w.Version }); at >= 0 {
			name, ok := pypi.ParseWheelName(old[at].File)
			if ok && target.Accepts(name) && !p.suspect(lockfile.Python, w.Name) {
				w.File, w.Size, w.SHA256 = old[at].File, old[at].Size, old[at].SHA256
			}
		}
		if w.File == "" || p.move {
			missing = append(missing, w)
		}
	}
	found, err := p.files.find(ctx, target, missing)
	if err != nil {
		return err
	}
	for i, w := range missing {
		f := found[i]
		if f.Name == w.File && f.SHA256 != w.SHA256 {
			return fmt.Errorf("the index now has other bytes under the name %s (SHA-256 %s, locked %s); if that is in order, delete its line from pins/%s",
				w.File, f.SHA256, w.SHA256, lockfile.Python.File())
		}
		if f.Yanked {
			p.warnf("%s %s is yanked: %.200s", w.Name, w.Version, cmp.Or(f.YankReason, "no reason given"))
		}
		w.File, w.Size, w.SHA256 = f.Name, f.Size, f.SHA256
	}
	return nil
}

// noteHeld reports the exact versions of the declaration that have been overtaken.
func (p *pythonJob) noteHeld(ctx context.Context, v venv) error {
	exact := map[string]string{}
	free := slices.Clone(v.requirements)
	for i, r := range free {
		if r.Version != "" {
			exact[r.Project()], free[i].Version = r.Version, ""
		}
	}
	if len(exact) == 0 {
		return nil
	}
	newest, err := p.uv.resolve(ctx, p.target(p.next.Boxes[0]), free, nil)
	if err != nil {
		// The lock is good all the same: a yanked release, say, resolves only when it is named.
		p.warnf("could not tell what is newer than the exact versions in %s: %v", v.name, err)
		return ctx.Err()
	}
	for _, w := range newest {
		if version, ok := exact[w.Name]; ok && !pypi.SameVersion(version, w.Version) {
			p.report.Held = append(p.report.Held, Change{Kind: lockfile.Python, Pin: w.Name, Old: version, New: w.Version})
		}
	}
	return nil
}
