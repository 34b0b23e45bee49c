package conda

import (
	"fmt"
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// A fixResult says what fixes did to a request. fixes.py has the rules.
type fixResult struct {
	// Specs are the request's, with the exact versions that fixes replaced.
	Specs []string
	// Fix and FixVersion name a fix that cannot be taken.
	Fix, FixVersion string
	// Next is the release after the fix's version, if conda-forge skipped that and this is too new.
	Next string
}

// checkFixes refuses a fix for a package that is neither locked nor declared.
func checkFixes(j *kind.Job) error {
	for _, fix := range j.Fixes {
		has := func(box pins.Box) bool {
			_, found := box.Conda.Package(fix.Name)
			return found
		}
		if !slices.ContainsFunc(j.Next.Boxes, has) && !slices.Contains(chosen(j.Next.Declaration), fix.Name) {
			return kind.NothingToFix(fix)
		}
	}
	return nil
}

func (a solveResult) fixError(j *kind.Job, platform pins.Platform) error {
	fix := pins.Fix{Kind: pins.KindConda, Name: a.Fix, Version: a.FixVersion}
	failed := fmt.Sprintf("cannot take the fix %s for %s", fix, platform)
	name, _ := nameOf(a.Spec)
	switch {
	case a.Next != "":
		return j.NextTooNew(fix, a.Next)
	case slices.Contains(j.Next.Declaration.Conda, a.Spec):
		return fmt.Errorf("%s: conda:%s holds it back. Allow a later %s with 'boxbuild add', or remove it if none will do. The resolver says:\n%.1500s",
			failed, a.Spec, name, a.Reason)
	}
	return fmt.Errorf("%s: %.1500s", failed, a.Reason)
}

// fixCommand takes the job's fixes, and some releases in addition or in their place.
func fixCommand(j *kind.Job, more ...release) string {
	var fixes []pins.Fix
	for _, r := range more {
		fixes = append(fixes, pins.Fix{Kind: pins.KindConda, Name: r.Name, Version: r.Version})
	}
	return j.FixCommand(fixes...)
}

// rewriteSpecs gives the declaration the exact versions that fixes replaced.
func rewriteSpecs(j *kind.Job, requests []solveRequest, results []solveResult) error {
	rewritten := map[string]string{}
	for i, a := range results {
		if len(j.Next.Boxes[i].Conda.Packages) == 0 {
			continue
		}
		for k, spec := range requests[i].Specs {
			if other, found := rewritten[spec]; found && other != a.Specs[k] {
				return fmt.Errorf("cannot rewrite conda:%s, since the fix is %s on one platform and %s on another; give a version that all have, or a range, with 'boxbuild add'",
					spec, other, a.Specs[k])
			}
			rewritten[spec] = a.Specs[k]
		}
	}
	specs := slices.Clone(j.Next.Declaration.Conda)
	for i, spec := range specs {
		if next, found := rewritten[spec]; found {
			specs[i] = next
		}
	}
	j.Next.Declaration.Conda = specs
	return nil
}
