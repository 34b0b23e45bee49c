package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"boxbuild/internal/kind/python/pypi"
	"boxbuild/pins"
)

// A search resolves one venv under the minimum age.
//
// uv's --exclude-newer drops every file that has no date, so it would fail on most mirrors, and it
// knows no exceptions. A search therefore starts with no cutoff, and gives one to each package
// that turns out to need it. That also shows what was held back. uv runs no code of what it reads.
type search struct {
	*job
	question
	// pages has the files of each package that was given a cutoff.
	pages map[string][]pypi.File
	// firm names those of them that no exact version or fix needs. Their cutoffs stay when the search starts again.
	firm []string
	// excused has the versions that may be taken at any age, by name.
	excused map[string][]string
	// kept names the packages whose version was chosen on purpose: exact ones, and young ones that are locked.
	kept []string
	// passed has the first release of each package that was found too new.
	passed map[string]string
	// needed has the young releases that an exact version or a fix cannot do without.
	needed []pins.Wheel
	// undated is set if a new wheel of the result has no date.
	undated bool
}

// tooNewError means that there is a solution, but only with a release that is too new.
type tooNewError struct {
	pins.Wheel
	// solution has that release.
	solution []pins.Wheel
}

func (e *tooNewError) Error() string {
	return fmt.Sprintf("every release of %s that fits is under the minimum age, the lowest being %s", e.Name, e.Version)
}

// search resolves a question, and reports what the minimum age did.
func (p *job) search(ctx context.Context, q question, locked []pins.Wheel) ([]pins.Wheel, error) {
	s := p.newSearch(q)
	wheels, err := s.run(ctx, locked)
	if err == nil {
		s.report(wheels)
	}
	return wheels, err
}

// newSearch excuses the exact versions, the fixes and all that is locked.
func (p *job) newSearch(q question) *search {
	s := &search{job: p, question: q, pages: map[string][]pypi.File{}, excused: map[string][]string{}, passed: map[string]string{}}
	s.floors = maps.Clone(q.floors)
	for _, r := range q.requirements {
		if version := exactVersion(r); version != "" {
			s.excuse(r.Project(), version)
			s.kept = append(s.kept, r.Project())
		}
	}
	for name, version := range p.fixes {
		s.excuse(name, version)
	}
	for w := range wheelsOf(p.Old) {
		for _, version := range p.Sides(w.Name, w.Version) {
			s.excuse(w.Name, version)
		}
	}
	return s
}

func (s *search) excuse(name, version string) {
	if !slices.Contains(s.excused[name], version) {
		s.excused[name] = append(s.excused[name], version)
	}
}

func (s *search) isExcused(name, version string) bool {
	same := func(other string) bool { return pypi.Compare(version, other) == 0 }
	needed, found := wheelNamed(s.needed, name)
	return found && same(needed.Version) || slices.ContainsFunc(s.excused[name], same)
}

// run returns the venv's wheels, with no files yet. It goes below none of the young wheels among
// locked, which were taken on purpose, unless it must.
func (s *search) run(ctx context.Context, locked []pins.Wheel) ([]pins.Wheel, error) {
	if s.Cutoff.IsZero() {
		return s.uv.resolve(ctx, s.question)
	}
	wheels, err := s.start(ctx, locked)
	for err == nil {
		var young []pins.Wheel
		if young, err = s.findYoung(ctx, wheels); err != nil || len(young) == 0 {
			break
		}
		wheels, err = s.limit(ctx, wheels, young)
	}
	return wheels, err
}

// start resolves with no cutoff.
func (s *search) start(ctx context.Context, locked []pins.Wheel) ([]pins.Wheel, error) {
	pages, err := s.files.pagesOf(ctx, locked)
	if err != nil {
		return nil, err
	}
	floors, kept := maps.Clone(s.floors), s.kept
	for i, w := range locked {
		if slices.ContainsFunc(pages[i], func(f pypi.File) bool { return f.Name == w.File && f.After(s.Cutoff) && !f.Yanked }) {
			raise(s.floors, w.Name, w.Version)
			s.kept = append(s.kept, w.Name)
		}
	}
	wheels, err := s.solve(ctx)
	if isNoSolution(err) && !maps.Equal(floors, s.floors) {
		s.floors, s.kept = floors, kept
		return s.solve(ctx)
	}
	return wheels, err
}

// findYoung returns the wheels whose packages need a cutoff and have none yet. That is also so for
// an old release with a young file, from which uv may have read the dependencies.
func (s *search) findYoung(ctx context.Context, wheels []pins.Wheel) (young []pins.Wheel, err error) {
	pages, err := s.files.pagesOf(ctx, wheels)
	if err != nil {
		return nil, err
	}
	s.undated = false
	for i, w := range wheels {
		file, found := s.target.ChooseBy(s.Cutoff, pages[i], w.Version)
		excused := s.isExcused(w.Name, w.Version)
		tooNew := file.After(s.Cutoff) && !excused
		s.undated = s.undated || found && file.Uploaded.IsZero() && !excused
		if _, limited := s.pages[w.Name]; limited {
			if tooNew {
				return nil, fmt.Errorf("uv took %s %s, which is under the minimum age; declare an exact version, or lower min-age", w.Name, w.Version)
			}
			continue
		}
		if tooNew {
			s.passed[w.Name] = cmp.Or(s.passed[w.Name], w.Version)
		}
		if tooNew || found && !file.After(s.Cutoff) && hasFileAfter(s.Cutoff, pages[i], w.Version) {
			young = append(young, w)
		}
	}
	return young, nil
}

func hasFileAfter(cutoff time.Time, files []pypi.File, version string) bool {
	return slices.ContainsFunc(files, func(f pypi.File) bool {
		if !f.After(cutoff) {
			return false
		}
		name, ok := pypi.ParseWheelName(f.Name)
		return ok && pypi.SameVersion(name.Version, version)
	})
}

// limit gives a cutoff to all the young wheels of a solution, or failing that to one, and resolves again.
func (s *search) limit(ctx context.Context, wheels, young []pins.Wheel) ([]pins.Wheel, error) {
	// A parent comes before what it needs, so that it is the one to be named.
	slices.SortStableFunc(young, func(a, b pins.Wheel) int {
		return cmp.Compare(len(pypi.Closure(wheels, []string{b.Name})), len(pypi.Closure(wheels, []string{a.Name})))
	})
	pages, err := s.files.pagesOf(ctx, young)
	if err != nil {
		return nil, err
	}
	for i, w := range young {
		s.pages[w.Name] = pages[i]
	}
	next, err := s.solve(ctx)
	if isNoSolution(err) && len(young) > 1 {
		for _, w := range young[1:] {
			delete(s.pages, w.Name)
		}
		next, err = s.solve(ctx)
	}
	if !isNoSolution(err) {
		return next, err
	}
	next, needed, err := s.lowestYoung(ctx, young[0].Name, err)
	if err != nil {
		return nil, err
	}
	if s.isAskedFor(next, needed.Name) {
		s.needed = append(s.needed, needed)
		return next, nil
	}
	// An earlier cutoff, on a package that could be excused, may have forced this one. So start again with only the firm ones.
	s.firm, s.needed = append(s.firm, needed.Name), nil
	maps.DeleteFunc(s.pages, func(name string, _ []pypi.File) bool { return !slices.Contains(s.firm, name) })
	if wheels, err = s.solve(ctx); isNoSolution(err) {
		return nil, &tooNewError{needed, next}
	}
	return wheels, err
}

// lowestYoung finds the lowest young release of a package that gives a solution. failure is the error with none.
func (s *search) lowestYoung(ctx context.Context, name string, failure error) (solution []pins.Wheel, lowest pins.Wheel, err error) {
	excused := s.excused[name]
	defer func() { s.excused[name] = excused }()
	var versions []string
	for _, r := range s.target.Releases(s.Cutoff, s.pages[name]) {
		if r.After(s.Cutoff) {
			versions = append(versions, r.Version)
		}
	}
	sort.Search(len(versions), func(i int) bool {
		s.excused[name] = slices.Concat(excused, versions[:i+1])
		wheels, solveErr := s.solve(ctx)
		if solveErr == nil {
			solution = wheels
		} else if !isNoSolution(solveErr) {
			err = solveErr
		}
		return solveErr == nil
	})
	lowest, found := wheelNamed(solution, name)
	if err == nil && !found {
		err = failure
	}
	return solution, lowest, err
}

// isAskedFor reports whether a package is a dependency of a fix, or of a version that was asked for.
// A fix does not excuse the young parent that it needs: that is the user's to take.
func (s *search) isAskedFor(wheels []pins.Wheel, name string) bool {
	var roots []string
	for fixed := range s.fixes {
		if fixed != name {
			roots = append(roots, fixed)
		}
	}
	if !reaches(wheels, []string{name}, roots...) {
		roots = append(roots, s.kept...)
	}
	return reaches(wheels, roots, name)
}

// solve runs uv with the cutoffs so far.
func (s *search) solve(ctx context.Context) ([]pins.Wheel, error) {
	q := s.question
	q.cutoffs, q.barred = map[string]time.Time{}, map[string][]string{}
	for name, files := range s.pages {
		// A date alone cannot spare an excused release and bar one that came before it.
		cutoff := s.Cutoff
		for _, r := range s.target.Releases(s.Cutoff, files) {
			if !r.After(s.Cutoff) {
				continue
			}
			if !s.isExcused(name, r.Version) {
				q.barred[name] = append(q.barred[name], r.Version)
			} else if r.After(cutoff) {
				cutoff = r.Uploaded
			}
		}
		if !slices.ContainsFunc(files, func(f pypi.File) bool { return f.Uploaded.IsZero() }) {
			q.cutoffs[name] = cutoff
		}
	}
	return s.uv.resolve(ctx, q)
}

// report says what the minimum age did to a solution. What is declared comes first.
func (s *search) report(wheels []pins.Wheel) {
	for _, declared := range []bool{true, false} {
		for _, w := range wheels {
			isDeclared := slices.ContainsFunc(s.requirements, func(r pins.Requirement) bool { return r.Project() == w.Name })
			if passed, ok := s.passed[w.Name]; ok && isDeclared == declared && pypi.Compare(w.Version, passed) < 0 {
				s.HoldBack(pins.KindPython, w.Name, w.Version, passed)
			}
		}
	}
	for _, needed := range s.needed {
		if w, _ := wheelNamed(wheels, needed.Name); w.Version == needed.Version {
			s.Warnf("%s %s is under the minimum age, but was taken since %s needs it", w.Name, w.Version, parentsOf(wheels, w.Name))
		}
	}
	if s.undated {
		s.WarnUndated("the Python index")
	}
}

func isNoSolution(err error) bool {
	_, is := errors.AsType[*noSolutionError](err)
	return is
}

// explainTooNew adds the ways out.
func (p *job) explainTooNew(v venv, e *tooNewError, fixing bool) error {
	top := v.requirerOf(e.solution, e.Name)
	take := fmt.Sprintf("declare the exact version %s==%s", top.Name, top.Version)
	if fixing {
		take = "run " + p.FixCommand(fixFor(e.Name, e.Version))
	} else if v.tool && top.Name == v.Name {
		take = fmt.Sprintf("give an exact version, as in `boxbuild add python:%s==%s`", top.Name, top.Version)
	}
	return v.atFault(fmt.Errorf("cannot lock %s for %s: %w\nWait, or %s, or lower min-age in boxbuild.toml", v.name, v.target, e, take))
}
