package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

type job struct {
	*kind.Job
	uv    *uv
	files *wheelFinder
	// preferred has, for each venv, the versions that the boxes before got, so
	// that boxes agree wherever they can.
	preferred map[string]map[string]string
	// commands is by a tool's name and version.
	commands map[string][]string
	// fixes has the lowest version that a package may have, by its name.
	fixes map[string]string
}

func resolve(ctx context.Context, j *kind.Job) error {
	fixes, err := readFixes(j.Fixes)
	if err != nil {
		return err
	}
	p := &job{
		Job: j, uv: &uv{Env: j.Env}, files: newWheelFinder(j.Env, j.Cutoff), fixes: fixes,
		preferred: map[string]map[string]string{}, commands: map[string][]string{},
	}
	defer p.uv.close()
	p.mergeExact()
	if err := p.rewriteExact(ctx); err != nil {
		return err
	}
	failures := map[string]int{}
	for i := range j.Next.Boxes {
		box := &j.Next.Boxes[i]
		venvs := venvsOf(j.Next.Declaration, *box)
		box.Tools, box.ChosenDevtools = nil, pins.Venv{}
		for _, v := range venvs {
			err := p.lock(ctx, *box, &v)
			var blamed *kind.PinError
			tooNew, isTooNew := errors.AsType[*tooNewError](err)
			fixing := len(p.unfixed(v.Wheels)) > 0
			switch {
			case err == nil:
				v.store(box, v.Venv)
			case isTooNew && p.keepGap(box, v):
			case isTooNew:
				return p.explainTooNew(v, tooNew, fixing)
			case errors.As(err, &blamed):
				return err
			case fixing:
				return v.atFault(fmt.Errorf("cannot raise %s in %s, for %s: %w", p.describeFixes(v), v.name, v.target, err))
			case v.blame == nil || !isNoSolution(err):
				return fmt.Errorf("cannot lock %s for %s: %w", v.name, box.Target(), err)
			default:
				failures[v.name]++
				if failures[v.name] == len(j.Next.Boxes) {
					return v.blame(err)
				}
				j.AddGap(box, pins.KindPython, v.Name, err)
			}
		}
		if err := commandClash(box.Tools); err != nil {
			return err
		}
	}
	return p.checkFixesApply()
}

// keepGap leaves a venv missing where it was, so that its first wheel for a platform does not fail
// other changes while that is young.
func (p *job) keepGap(box *pins.Box, v venv) bool {
	gap, had := p.OldGap(*box, pins.KindPython, v.Name)
	if !had || !p.isUnchanged(*box, v) {
		return false
	}
	box.Gaps = append(box.Gaps, gap)
	return true
}

// lock brings a venv of a box up to date.
func (p *job) lock(ctx context.Context, box pins.Box, v *venv) (err error) {
	preferred, seen := p.preferred[v.name]
	if !seen {
		preferred = map[string]string{}
		p.preferred[v.name] = preferred
	}
	prefer := func(wheels []pins.Wheel) {
		for _, w := range wheels {
			preferred[w.Name] = w.Version
		}
	}
	if !p.Move {
		prefer(v.Wheels)
	}
	if len(v.requirements) == 0 {
		v.Wheels = nil
		return nil
	}
	if p.upToDate(box, *v) {
		return nil
	}
	if !seen {
		p.Logf("resolving %s", v.name)
	}
	if v.name == chosenVenv {
		prefer(box.Devtools)
	}
	wheels, err := p.solve(ctx, box, *v, preferred)
	if err == nil {
		err = p.addFiles(ctx, v.target, wheels, v.Wheels)
	}
	if err != nil {
		return err
	}
	prefer(wheels)
	v.Python, v.Wheels = v.target.Python, wheels
	if v.tool {
		v.Commands, err = p.commandsOf(ctx, v.Venv)
	}
	if err == nil && p.Move && !seen && v.name != chosenVenv {
		err = p.noteHeld(ctx, *v)
	}
	return err
}

// solve chooses a venv's versions, under the minimum age and with the fixes.
func (p *job) solve(ctx context.Context, box pins.Box, v venv, preferred map[string]string) ([]pins.Wheel, error) {
	q := question{target: v.target, requirements: v.requirements, preferred: map[string]string{}, floors: maps.Clone(p.fixes)}
	// The lower side of a merge could undo the other's fix.
	for name, version := range preferred {
		q.preferred[name] = slices.MaxFunc(p.Sides(name, version), pypi.Compare)
	}
	// A new requirement may well call for lower versions than the locked ones.
	var keep []pins.Wheel
	if p.isUnchanged(box, v) {
		keep = v.Wheels
	}
	if len(p.unfixed(v.Wheels)) > 0 {
		return p.solveFixes(ctx, q, v, keep)
	}
	return p.search(ctx, q, keep)
}

// upToDate reports whether the locked wheels still satisfy a venv, so that changing
// one tool does not resolve the others again.
func (p *job) upToDate(box pins.Box, v venv) bool {
	return !p.Move && len(p.Damaged) == 0 && len(v.check()) == 0 && len(p.unfixed(v.Wheels)) == 0 && p.isUnchanged(box, v)
}

// isUnchanged reports whether the old lock asked the same of a venv, but for the exact versions that the fixes replaced.
func (p *job) isUnchanged(box pins.Box, v venv) bool {
	same := func(old, r pins.Requirement) bool {
		if exact := exactVersion(old); exact != "" && exactVersion(r) != "" && p.isBelowFix(old.Project(), exact) {
			old.Version, old.Range = r.Version, r.Range
		}
		return old.String() == r.String()
	}
	origin, found := p.Old.Origin(box)
	return found && slices.ContainsFunc(venvsOf(p.Old.Declaration.Canonical(), origin), func(old venv) bool {
		return old.name == v.name && old.target == v.target && slices.EqualFunc(old.requirements, v.requirements, same)
	})
}

// addFiles gives each resolved version its file: the locked one if that is still good.
func (p *job) addFiles(ctx context.Context, target pypi.Target, wheels, old []pins.Wheel) error {
	var missing []*pins.Wheel
	for i := range wheels {
		w := &wheels[i]
		if at := slices.IndexFunc(old, func(o pins.Wheel) bool { return o.Name == w.Name && o.Version == w.Version }); at >= 0 {
			name, ok := pypi.ParseWheelName(old[at].File)
			if ok && target.Accepts(name) && p.Trusts(w.Name) {
				w.File, w.Size, w.SHA256 = old[at].File, old[at].Size, old[at].SHA256
			}
		}
		if w.File == "" || p.Move {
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
			return fmt.Errorf("the index now has different content for %s (SHA-256 %s, locked %s); if that is expected, delete its line from the lock",
				w.File, f.SHA256, w.SHA256)
		}
		if f.Yanked {
			p.Warnf("%s %s is yanked: %.200s", w.Name, w.Version, cmp.Or(f.YankReason, "no reason given"))
		}
		w.File, w.Size, w.SHA256 = f.Name, f.Size, f.SHA256
	}
	return nil
}

// noteHeld reports the exact versions of the declaration that have a newer release which is old enough.
func (p *job) noteHeld(ctx context.Context, v venv) error {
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
	s := p.newSearch(question{target: v.target, requirements: free, floors: map[string]string{}})
	for _, w := range v.Wheels {
		s.excuse(w.Name, w.Version)
	}
	newest, err := s.run(ctx, nil)
	if err != nil {
		// The lock is still valid: a yanked release, say, resolves only when it is named.
		p.Warnf("could not check for newer releases of the exact versions in %s: %v", v.name, err)
		return ctx.Err()
	}
	for _, w := range newest {
		if version, ok := exact[w.Name]; ok && pypi.Compare(version, w.Version) < 0 {
			p.Held = append(p.Held, pins.Change{Kind: pins.KindPython, Pin: w.Name, Old: version, New: w.Version})
		}
	}
	return nil
}
