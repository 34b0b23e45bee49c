package npm

import (
	"cmp"
	"context"
)

// maxStepsBack bounds the search for older releases that need nothing too new. One step is the
// usual case, of a package whose sibling was published a few minutes after it.
const maxStepsBack = 3

// settle runs npm until a tool's tree has every fix, and nothing that is too new.
func (l *locker) settle(ctx context.Context, s spec, r *rules) (tree, error) {
	var firstTooNew error
	var whyHeldBack string
	for stepsBack := 0; ; {
		a, err := solve(ctx, l.Job, s, r)
		if err != nil {
			return nil, err
		}
		if folders := a.unfixed(l.fixes, r); len(folders) > 0 {
			if err := a.loosen(s, folders, l.fixes, r); err != nil {
				return nil, cmp.Or(firstTooNew, err)
			}
			continue
		}
		if err := l.checkRaised(a); err != nil {
			return nil, err
		}
		if folders := a.tooNew(s); len(folders) > 0 {
			if firstTooNew == nil {
				firstTooNew, whyHeldBack = a.tooNewError(s, folders), a.whyTooNew(s, folders)
			}
			if stepsBack++; stepsBack > maxStepsBack || !a.avoid(folders, r) {
				return nil, firstTooNew
			}
			continue
		}
		if whyHeldBack != "" {
			l.Warnf("npm:%s is held back: %s", s.name, whyHeldBack)
		}
		l.reportAges(s, a)
		l.warnOfBundled(s, a.tree)
		for _, m := range unsupportedEngine().FindAllStringSubmatch(a.warnings, 3) {
			l.Warnf("the npm package %.100s asks for %.100s, which the box does not have; declare a conda nodejs that fits", m[1], m[2])
		}
		return a.tree, nil
	}
}
