package npm

import (
	"fmt"
	"slices"

	"boxbuild/internal/text"
	"boxbuild/pins"
)

func isYoung(p pick) bool { return p.Young && p.Version != p.Fix }

// tooNew returns the folders whose release is under the minimum age, and is needed by neither an exact version nor a fix.
func (a *answer) tooNew(s spec) []string {
	if _, _, exact := s.exact(); exact {
		return nil
	}
	return slices.DeleteFunc(a.installed(), func(folder string) bool {
		if !a.is(folder, isYoung) {
			return true
		}
		for level := range a.upward(a.askers(folder, isYoung)) {
			if slices.ContainsFunc(level, a.isRaised) {
				return true
			}
		}
		return false
	})
}

// avoid has the next run skip the nearest releases that need some folders, and reports whether there are any.
func (a *answer) avoid(folders []string, r *rules) (found bool) {
	for _, folder := range folders {
		for level := range a.upward(a.askers(folder, isYoung)) {
			level = slices.DeleteFunc(slices.Clone(level), func(parent string) bool {
				return r.Avoid[a.tree.id(parent)] || a.is(parent, isYoung) || slices.Contains(r.Locked[a.tree.name(parent)], a.tree[parent].Version)
			})
			for _, parent := range level {
				r.Avoid[a.tree.id(parent)], found = true, true
			}
			if len(level) > 0 {
				break
			}
		}
	}
	return found
}

// whyTooNew explains the first of some folders, or the tool itself if that is among them.
func (a *answer) whyTooNew(s spec, folders []string) string {
	if slices.Contains(folders, modules+s.name) {
		return "every release that fits is under the minimum age"
	}
	folder := folders[0]
	parent := append(a.askers(folder, isYoung), a.parents[folder]...)[0]
	return fmt.Sprintf("%.100s needs %.100s@%.100s, of which every release is under the minimum age", a.tree.id(parent), a.tree.name(folder), a.wanted(parent, folder))
}

func (a *answer) tooNewError(s spec, folders []string) error {
	return cannotLock(s, fmt.Errorf("%s; to take it anyway, declare an exact version, as in %s, or lower min-age in boxbuild.toml",
		a.whyTooNew(s, folders), s.withVersion(a.tree[modules+s.name].Version)))
}

// reportAges says what the minimum age held back, what it let in, and where it could not be applied.
func (l *locker) reportAges(s spec, a *answer) {
	var needed []string
	for _, folder := range a.installed() {
		name := a.tree.name(folder)
		if p, held := a.pickOf(folder, func(p pick) bool { return p.TooNew != "" && !p.Kept }); held {
			l.HoldBack(pins.KindNPM, name, p.Version, p.TooNew)
		}
		if a.is(folder, func(p pick) bool { return p.Undated }) {
			l.WarnUndated(RegistryName(l.Fetcher, name))
		}
		if folder != modules+s.name && a.is(folder, isYoung) && !slices.Contains(needed, a.tree.id(folder)) {
			needed = append(needed, a.tree.id(folder))
		}
	}
	if len(needed) > 0 {
		l.Warnf("npm:%s has %s despite the minimum age, since no older release fits", s.name, text.Some(needed))
	}
}
