package pypi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	pep440 "github.com/aquasecurity/go-pep440-version"
)

// NormalizeVersion spells a version as PEP 440 does, or reports false if it is none.
func NormalizeVersion(version string) (string, bool) {
	v, err := pep440.Parse(version)
	if err != nil {
		return "", false
	}
	return v.String(), true
}

// IsPrerelease reports whether a version is an alpha, a beta, a candidate or a development release.
func IsPrerelease(version string) bool {
	v, err := pep440.Parse(version)
	return err == nil && v.IsPreRelease()
}

// Compare orders versions as PEP 440 does. What is no version comes first.
func Compare(a, b string) int {
	x, errX := pep440.Parse(a)
	y, errY := pep440.Parse(b)
	switch {
	case errX == nil && errY == nil:
		return x.Compare(y)
	case errX == nil:
		return 1
	case errY == nil:
		return -1
	}
	return cmp.Compare(a, b)
}

// After reports whether a file is known to be newer than a cutoff. None is newer than the zero time.
func (f File) After(cutoff time.Time) bool { return !cutoff.IsZero() && f.Uploaded.After(cutoff) }

// ChooseBy is Choose, but takes a file that is newer than a cutoff only if the version has no other.
// Whoever holds a project's token can add a wheel to an old release, and give it the best tag.
func (t Target) ChooseBy(cutoff time.Time, files []File, version string) (File, bool) {
	best, found := t.Choose(files, version)
	if !best.After(cutoff) {
		return best, found
	}
	old, ok := t.Choose(slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.After(cutoff) }), version)
	if ok && old.Yanked == best.Yanked {
		return old, true
	}
	return best, found
}

// A Release is a version, with its wheel for one target.
type Release struct {
	Version string
	File
}

// Releases returns each version that has a wheel for the target, lowest first, with the file of ChooseBy.
func (t Target) Releases(cutoff time.Time, files []File) (releases []Release) {
	byVersion, parsed := map[string][]File{}, map[string]pep440.Version{}
	for _, f := range files {
		w, ok := ParseWheelName(f.Name)
		if ok && byVersion[w.Version] == nil {
			v, err := pep440.Parse(w.Version)
			parsed[w.Version], ok = v, err == nil
		}
		if ok {
			byVersion[w.Version] = append(byVersion[w.Version], f)
		}
	}
	lowestFirst := func(a, b string) int { return cmp.Or(parsed[a].Compare(parsed[b]), cmp.Compare(a, b)) }
	for _, version := range slices.SortedFunc(maps.Keys(byVersion), lowestFirst) {
		if file, found := t.ChooseBy(cutoff, byVersion[version], version); found {
			releases = append(releases, Release{parsed[version].String(), file})
		}
	}
	return releases
}

// InRange reports whether a version meets specifiers such as ">=24,<26".
func InRange(version, specifiers string) bool {
	v, err := pep440.Parse(version)
	limits, limitsErr := pep440.NewSpecifiers(specifiers)
	return err == nil && limitsErr == nil && limits.Check(v)
}
