package python

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

func fixFor(name, version string) pins.Fix {
	return pins.Fix{Kind: pins.KindPython, Name: name, Version: version}
}

// raise sets the lowest version of a package, unless floors has a higher one.
func raise(floors map[string]string, name, version string) {
	if floor, found := floors[name]; !found || pypi.Compare(floor, version) < 0 {
		floors[name] = version
	}
}

// readFixes returns the highest fix for each package, by its normalised name.
func readFixes(fixes []pins.Fix) (map[string]string, error) {
	floors := map[string]string{}
	for _, f := range fixes {
		version, ok := pypi.NormalizeVersion(f.Version)
		if !ok || !pythonName().MatchString(f.Name) {
			return nil, kind.Invalidf("the fix %s needs a Python package's name and version, as in python:urllib3@2.6.0", f)
		}
		raise(floors, pypi.Normalize(f.Name), version)
	}
	return floors, nil
}

func (p *job) isBelowFix(name, version string) bool {
	floor, fixed := p.fixes[name]
	return fixed && pypi.Compare(version, floor) < 0
}

// unfixed names the wheels that are below their fixes.
func (p *job) unfixed(wheels []pins.Wheel) (names []string) {
	for _, w := range wheels {
		if p.isBelowFix(w.Name, w.Version) {
			names = append(names, w.Name)
		}
	}
	return names
}

// rewriteExact raises the exact versions of the declaration that are below their fixes.
func (p *job) rewriteExact(ctx context.Context) error {
	d := &p.Next.Declaration
	rewrite := func(r *pins.Requirement) (err error) {
		if old := exactVersion(*r); old != "" && p.isBelowFix(r.Project(), old) {
			target := p.targetOf(*r)
			r.Range = ""
			r.Version, err = p.releaseForFix(ctx, target, r.Project())
		}
		return err
	}
	for _, list := range slices.AppendSeq([][]pins.Requirement{d.Devtools, d.Tools}, maps.Values(d.Stacks)) {
		for i := range list {
			if err := rewrite(&list[i]); err != nil {
				return err
			}
		}
	}
	return rewrite(&d.UV)
}

// mergeExact gives each exact version of the stock box the higher side of a merge. The lock alone
// has those, so the user cannot settle them in boxbuild.toml.
func (p *job) mergeExact() {
	d := &p.Next.Declaration
	merge := func(r *pins.Requirement, group string) {
		for _, c := range p.Disputed {
			if c.Note == group && c.Pin == r.Project() && (r.Version == c.Old || r.Version == c.New) {
				r.Version = slices.MaxFunc([]string{c.Old, c.New}, pypi.Compare)
			}
		}
	}
	merge(&d.UV, "installer")
	for i := range d.Devtools {
		merge(&d.Devtools[i], "devtools")
	}
	for name, stack := range d.Stacks {
		for i := range stack {
			merge(&stack[i], "stack "+name)
		}
	}
}

// targetOf returns a target for which a requirement is locked, or else the first that asks for it.
func (p *job) targetOf(r pins.Requirement) (target pypi.Target) {
	for _, box := range p.Next.Boxes {
		for _, v := range venvsOf(p.Next.Declaration, box) {
			if !slices.ContainsFunc(v.requirements, func(other pins.Requirement) bool { return other.String() == r.String() }) {
				continue
			}
			if len(v.Wheels) > 0 {
				return v.target
			} else if target.Python == "" {
				target = v.target
			}
		}
	}
	return target
}

// releaseForFix returns the fix's own version, or if the target cannot have that, the next one that is old enough.
func (p *job) releaseForFix(ctx context.Context, target pypi.Target, name string) (string, error) {
	files, err := p.files.page(ctx, name)
	if err != nil {
		return "", err
	}
	floor, highest, young := p.fixes[name], "none", ""
	for _, r := range target.Releases(p.Cutoff, files) {
		switch order := pypi.Compare(r.Version, floor); {
		case r.Yanked || order != 0 && pypi.IsPrerelease(r.Version) && !pypi.IsPrerelease(floor):
		case order < 0:
			highest = r.Version
		case order == 0 || !r.After(p.Cutoff):
			return r.Version, nil
		case young == "":
			young = r.Version
		}
	}
	if young != "" {
		return "", p.NextTooNew(fixFor(name, floor), young)
	}
	return "", fmt.Errorf("the index has no wheel of %s %s or later for %s, and the highest that it has is %s; check the version, and that PIP_INDEX_URL names an index that is up to date",
		name, floor, target, highest)
}

// solveFixes raises the wheels of a venv that are below their fixes. If it can, it lowers none of
// keep, since that may undo an earlier fix.
func (p *job) solveFixes(ctx context.Context, q question, v venv, keep []pins.Wheel) ([]pins.Wheel, error) {
	if err := p.askForFixes(ctx, q, v, keep); err != nil {
		return nil, err
	}
	upwards := q
	upwards.floors = maps.Clone(q.floors)
	for _, w := range keep {
		raise(upwards.floors, w.Name, w.Version)
	}
	wheels, err := p.search(ctx, upwards, keep)
	if _, tooNew := errors.AsType[*tooNewError](err); tooNew || isNoSolution(err) {
		wheels, err = p.search(ctx, q, keep)
	}
	if isNoSolution(err) {
		return nil, p.adviseOnFix(ctx, q, v, err)
	}
	for _, w := range wheels {
		if old, found := wheelNamed(keep, w.Name); found && pypi.Compare(w.Version, old.Version) < 0 {
			p.Warnf("%s goes back from %s to %s in %s, as %s demands; run `boxbuild audit` again", w.Name, old.Version, w.Version, v.name, parentsOf(wheels, w.Name))
		}
	}
	return wheels, err
}

// askForFixes makes a question take the fixes, and move little else. Without the floors of its
// parents, uv would meet a fix by going back to a parent so old that it sets no upper limit.
func (p *job) askForFixes(ctx context.Context, q question, v venv, keep []pins.Wheel) error {
	unfixed := p.unfixed(v.Wheels)
	for _, w := range keep {
		if reaches(keep, []string{w.Name}, unfixed...) {
			raise(q.floors, w.Name, w.Version)
		}
		if !p.Move {
			q.preferred[w.Name] = w.Version
		}
	}
	for _, name := range unfixed {
		version, err := p.releaseForFix(ctx, v.target, name)
		if err != nil {
			return err
		}
		if !p.Move {
			q.preferred[name] = version
		}
	}
	return nil
}

// describeFixes says what a venv has to raise, such as "urllib3 to 2.6.0".
func (p *job) describeFixes(v venv) string {
	var all []string
	for _, name := range p.unfixed(v.Wheels) {
		all = append(all, name+" to "+p.fixes[name])
	}
	return strings.Join(all, " and ")
}

// adviseOnFix adds to an error what holds a package below its fix, and the way out. To find that, it
// resolves without the declared versions.
func (p *job) adviseOnFix(ctx context.Context, q question, v venv, err error) error {
	q.requirements, q.lowest = slices.Clone(v.requirements), true
	for i, r := range q.requirements {
		q.requirements[i].Version, q.requirements[i].Range = "", ""
		// With no floor, the lowest release of all would be taken.
		if w, locked := wheelNamed(v.Wheels, r.Project()); locked {
			raise(q.floors, w.Name, w.Version)
		}
	}
	free, _ := p.uv.resolve(ctx, q)
	var advice []string
	var more, compatible []pins.Fix
	for _, r := range v.requirements {
		w, found := wheelNamed(free, r.Project())
		switch exact := exactVersion(r); {
		case !found:
		case exact != "" && pypi.Compare(exact, w.Version) != 0:
			advice = append(advice, fmt.Sprintf("%s holds it back, and %s %s does not", r, w.Name, w.Version))
			more = append(more, fixFor(w.Name, w.Version))
			if major(exact) == major(w.Version) && p.isOldEnough(ctx, v.target, w) {
				compatible = append(compatible, fixFor(w.Name, w.Version))
			}
		case r.Range != "" && !pypi.InRange(w.Version, r.Range):
			advice = append(advice, fmt.Sprintf("The declared range %s holds it back: widen that to include %s, and run this again", r, w.Version))
		}
	}
	held := len(advice)
	if len(more) > 0 {
		advice = append(advice, "To raise that too, run "+p.FixCommand(more...))
	}
	if len(advice) == 0 {
		advice = []string{"Wait for a release that allows it, or " + v.lastResort()}
	}
	err = fmt.Errorf("%w\n%s", err, strings.Join(advice, "\n"))
	if held > 0 && held == len(compatible) {
		return &kind.HeldError{Fixes: compatible, Err: err}
	}
	return err
}

func major(version string) string {
	first, _, _ := strings.Cut(version, ".")
	return first
}

func (p *job) isOldEnough(ctx context.Context, target pypi.Target, w pins.Wheel) bool {
	files, err := p.files.page(ctx, w.Name)
	file, found := target.ChooseBy(p.Cutoff, files, w.Version)
	return err == nil && found && !file.After(p.Cutoff)
}

func (v venv) lastResort() string {
	switch {
	case v.tool:
		return "run `boxbuild remove python:" + v.Name + "`"
	case v.name == chosenVenv:
		return "choose a newer Python"
	}
	return "leave this fix out"
}

// checkFixesApply refuses a fix that names no package of either lock.
func (p *job) checkFixesApply() error {
	absent := maps.Clone(p.fixes)
	for _, l := range []pins.Lock{p.Old, p.Next} {
		for w := range wheelsOf(l) {
			delete(absent, w.Name)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(absent)) {
		errs = append(errs, kind.NothingToFix(fixFor(name, absent[name])))
	}
	return errors.Join(errs...)
}
