package npm

import (
	"iter"
	"slices"

	"boxbuild/pins"
)

// rules tell pick.js what to take for one tool. A release is named as NAME@VERSION.
type rules struct {
	// Locked has, by name, the versions in the tool's old trees. They count as old enough.
	Locked map[string][]string
	// Elsewhere has those of the other tools, which serve where nothing older fits.
	Elsewhere map[string][]string
	// Keep takes the highest locked release that fits, except those that are Free.
	Keep bool
	Free map[string]bool
	// Raise has the fixes for a release, in the order of preference.
	Raise map[string][]string
	// Avoid has the releases that are old enough, but need one that is not.
	Avoid map[string]bool

	// disputed is set if the sides of a merge disagree on one of the tool's packages.
	disputed bool
}

// A pick is what pick.js took for one range of one package.
type pick struct {
	Name, Wanted, Version string
	// Young and Undated are set only for a release that is new to the lock.
	Young, Undated bool
	// TooNew is the release that the minimum age held back, if any.
	TooNew string
	// Kept marks a release that Keep chose, and Movable one that has a later one that would fit.
	Kept, Movable bool
	// Fix is set for a release that Raise chose, to the version that it had to reach.
	Fix string
	// ForbidsFix says that no release with the fix is in the range, and Unpublished that there is none at all.
	ForbidsFix, Unpublished bool
}

func (l *locker) rulesFor(s spec) *rules {
	r := &rules{
		Locked: map[string][]string{}, Elsewhere: map[string][]string{},
		Free: map[string]bool{}, Raise: map[string][]string{}, Avoid: map[string]bool{},
	}
	for tool, p := range packagesOf(l.Old) {
		versions, sides := r.Elsewhere, l.Sides(p.Name, p.Version)
		if tool.Name == s.name {
			versions = r.Locked
			r.disputed = r.disputed || len(sides) > 1
		}
		for _, version := range sides {
			if !slices.Contains(versions[p.Name], version) {
				versions[p.Name] = append(versions[p.Name], version)
			}
			if tool.Name != s.name {
				continue
			}
			release := p.Name + "@" + version
			if fixes := l.fixes.above(p.Name, version); len(fixes) > 0 {
				r.Raise[release] = fixes
			}
			if p.Path == s.name && !slices.Contains(l.Old.Declaration.NPM, s.text) {
				r.Free[release] = true
			}
		}
	}
	r.Keep = !l.Move && (len(l.Fixes) > 0 || r.disputed)
	return r
}

// packagesOf yields every package of every box, with its tool.
func packagesOf(lock pins.Lock) iter.Seq2[pins.NPMTool, pins.NPMPackage] {
	return func(yield func(pins.NPMTool, pins.NPMPackage) bool) {
		for _, box := range lock.Boxes {
			for _, tool := range box.NPM {
				for _, p := range tool.Packages {
					if !yield(tool, p) {
						return
					}
				}
			}
		}
	}
}
