package npm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"boxbuild/internal/kind"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// fixes has the versions that fix each package, in ascending order.
type fixes map[string][]string

func fixesOf(given []pins.Fix) (fixes, error) {
	all := fixes{}
	for _, f := range given {
		if !exactVersion().MatchString(f.Version) || !semver.IsValid("v"+f.Version) {
			return nil, kind.Invalidf("the fix %s needs a whole version, such as 1.2.3", f)
		}
		all[f.Name] = append(all[f.Name], f.Version)
		slices.SortFunc(all[f.Name], Compare)
	}
	return all, nil
}

// series returns what the releases that are compatible with a version have in common.
func series(version string) string {
	if major := semver.Major("v" + version); major != "v0" {
		return major
	}
	return semver.MajorMinor("v" + version)
}

// inSeries reports whether a version has a fix of its own series.
func (f fixes) inSeries(name, version string) bool {
	return slices.ContainsFunc(f[name], func(fix string) bool { return series(fix) == series(version) && Compare(fix, version) <= 0 })
}

// above returns the fixes that a version lacks, highest first. The lowest must be taken, and
// the others are those of the same series. Once its own series is fixed, it needs no other's.
func (f fixes) above(name, version string) (lacking []string) {
	for _, fix := range f[name] {
		if Compare(fix, version) > 0 && (lacking == nil || series(fix) == series(lacking[0])) {
			lacking = slices.Insert(lacking, 0, fix)
		}
	}
	if lacking != nil && series(lacking[0]) != series(version) && f.inSeries(name, version) {
		return nil
	}
	return lacking
}

// fixDeclared rewrites each exact version that lacks a fix.
func (l *locker) fixDeclared(ctx context.Context) error {
	declared := l.Next.Declaration.NPM
	for i, text := range declared {
		s, _ := parseSpec(text)
		name, version, exact := s.exact()
		lacking := l.fixes.above(name, version)
		if !exact || lacking == nil {
			continue
		}
		doc, err := RegistryOf(l.Fetcher, name).Package(ctx, name, !l.Cutoff.IsZero())
		if err != nil {
			return cannotLock(s, err)
		}
		fixed, err := ReleaseForFix(l.Job, pins.Fix{Kind: pins.KindNPM, Name: name, Version: lacking[0]}, doc.Releases, func(v string) time.Time { return doc.Dates[v] })
		if err != nil {
			return err
		}
		declared[i] = s.withVersion(fixed)
	}
	slices.Sort(declared)
	return nil
}

// ReleaseForFix returns the fix's own version if it is among some releases, or else the next stable one that is old enough.
func ReleaseForFix[R any](j *kind.Job, fix pins.Fix, releases map[string]R, dateOf func(version string) time.Time) (string, error) {
	if _, found := releases[fix.Version]; found {
		return fix.Version, nil
	}
	later := slices.DeleteFunc(slices.SortedFunc(maps.Keys(releases), Compare), func(v string) bool { return !IsStable(v) || Compare(v, fix.Version) < 0 })
	if len(later) == 0 {
		return "", unpublished(fix)
	}
	i := slices.IndexFunc(later, func(v string) bool { return !j.IsYoung(dateOf(v)) })
	if i < 0 {
		return "", j.NextTooNew(fix, later[0])
	}
	if !j.Cutoff.IsZero() && dateOf(later[i]).IsZero() {
		j.WarnUndated(RegistryName(j.Fetcher, fix.Name))
	}
	return later[i], nil
}

func unpublished(fix pins.Fix) error {
	return fmt.Errorf("cannot take the fix %s: the registry has no %s at or above %s; check the version, and whether your mirror is behind", fix, fix.Name, fix.Version)
}

// checkFixesApply refuses a fix for a package that is in neither lock.
func (l *locker) checkFixesApply() error {
	known := map[string]bool{}
	for _, lock := range []pins.Lock{l.Old, l.Next} {
		for _, p := range packagesOf(lock) {
			known[p.Name] = true
		}
	}
	for _, f := range l.Fixes {
		if !known[f.Name] {
			return kind.NothingToFix(f)
		}
	}
	return nil
}

func (a *answer) isRaised(folder string) bool {
	return a.is(folder, func(p pick) bool { return p.Fix != "" })
}

// checkRaised refuses a young release that was taken in place of a fix's own version.
func (l *locker) checkRaised(a *answer) error {
	for _, folder := range a.installed() {
		if p, found := a.pickOf(folder, func(p pick) bool { return p.Fix != "" && isYoung(p) }); found {
			return l.NextTooNew(pins.Fix{Kind: pins.KindNPM, Name: p.Name, Version: p.Fix}, p.Version)
		}
	}
	return nil
}

// unfixed returns the folders whose release lacks a fix.
func (a *answer) unfixed(f fixes, r *rules) []string {
	return slices.DeleteFunc(a.installed(), func(folder string) bool {
		name, version := a.tree.name(folder), a.tree[folder].Version
		// A release that was raised may have stopped at the lowest of its fixes.
		return f.above(name, version) == nil || r.Raise[a.tree.id(folder)] == nil && f.inSeries(name, version) && a.isRaised(folder)
	})
}

// warnOfBundled names the copies that lack a fix, but are no pins of their own.
func (l *locker) warnOfBundled(s spec, t tree) {
	for _, folder := range slices.Sorted(maps.Keys(t)) {
		if t[folder].InBundle && l.fixes.above(t.name(folder), t[folder].Version) != nil {
			l.Warnf("npm:%s still has %.100s, which is bundled in another package's tarball, where no fix can replace it", s.name, t.id(folder))
		}
	}
}

func forbidsFix(p pick) bool { return p.ForbidsFix }

// holders returns the parents whose range leaves out a folder's fix, or all if a shrinkwrap is the cause.
func (a *answer) holders(folder string) []string {
	if askers := a.askers(folder, forbidsFix); len(askers) > 0 {
		return askers
	}
	return a.parents[folder]
}

// loosen changes the rules so that the next run may fix some folders. It frees the nearest
// packages above each that have a later release, and fails if there are none.
func (a *answer) loosen(s spec, folders []string, f fixes, r *rules) error {
	// What the last run was told, since several folders can hold one release.
	wasFree, wasRaised := maps.Clone(r.Free), maps.Clone(r.Raise)
next:
	for _, folder := range folders {
		name, lacking := a.tree.name(folder), f.above(a.tree.name(folder), a.tree[folder].Version)
		if wasRaised[a.tree.id(folder)] == nil {
			r.Raise[a.tree.id(folder)] = lacking
			continue
		}
		fix := pins.Fix{Kind: pins.KindNPM, Name: name, Version: lacking[len(lacking)-1]}
		if a.is(folder, func(p pick) bool { return p.Unpublished }) {
			return unpublished(fix)
		}
		for level := range a.upward(a.holders(folder)) {
			freed := false
			for _, parent := range level {
				if !wasFree[a.tree.id(parent)] && a.is(parent, func(p pick) bool { return p.Movable }) {
					r.Free[a.tree.id(parent)], freed = true, true
				}
			}
			if freed {
				continue next
			}
		}
		return blame(s.name, fmt.Errorf("cannot take the fix %s, so nothing was changed: %s", fix, a.whyUnfixed(s, folder, fix, r)))
	}
	return nil
}

// whyUnfixed names what holds a folder below its fix, and the ways out.
func (a *answer) whyUnfixed(s spec, folder string, fix pins.Fix, r *rules) string {
	if folder == modules+s.name {
		return fmt.Sprintf("it is declared as %s, which leaves that release out; declare it as %s", s.text, s.withVersion("^"+fix.Version))
	}
	holders := a.holders(folder)
	cause := fmt.Sprintf("%s needs %s@%s", a.tree.id(holders[0]), fix.Name, a.wanted(holders[0], folder))
	ways := []string{fmt.Sprintf("wait for a later %s, or remove it", s.name)}
	if newest := s.withVersion("latest"); s.wanted != "latest" && s.text != newest {
		ways[0] = fmt.Sprintf("`boxbuild add %s` takes a later one, if there is any", text.ShellQuote("npm:"+newest))
	}
	for level := range a.upward(holders) {
		for _, parent := range level {
			if a.tree[parent].HasShrinkwrap && !a.is(folder, forbidsFix) {
				cause = fmt.Sprintf("the shrinkwrap of %s has %s", a.tree.id(parent), a.tree.id(folder))
			}
			if p, held := a.pickOf(parent, func(p pick) bool { return p.TooNew != "" }); held && len(ways) == 1 {
				ways = append(ways, fmt.Sprintf("to try %s %s, which is under the minimum age, add the fix npm:%[1]s@%[2]s", p.Name, p.TooNew))
			}
		}
	}
	hasOther := slices.ContainsFunc(slices.Concat(r.Locked[fix.Name], r.Elsewhere[fix.Name]), func(v string) bool { return series(v) == series(fix.Version) })
	if hasOther && series(a.tree[folder].Version) != series(fix.Version) {
		ways = append(ways, fmt.Sprintf("to fix only the other copies, add the fix npm:%s", a.tree.id(folder)))
	}
	return text.Clean(fmt.Sprintf("%.300s, and %s allows no release without that; %s", cause, s.text, strings.Join(ways, "; ")))
}

// heldByExact looks for a compatible release of a tool that allows the fixes, where its exact version gave an error.
func (l *locker) heldByExact(ctx context.Context, s spec, err error) error {
	name, version, exact := s.exact()
	if _, blamed := errors.AsType[*kind.PinError](err); !blamed || !exact || len(l.Fixes) == 0 {
		return err
	}
	compatible, _ := parseSpec(s.withVersion("^" + version))
	t, otherErr := l.settle(ctx, compatible, l.rulesFor(compatible))
	if otherErr != nil {
		return err
	}
	return &kind.HeldError{Fixes: []pins.Fix{{Kind: pins.KindNPM, Name: name, Version: t[modules+s.name].Version}}, Err: err}
}
