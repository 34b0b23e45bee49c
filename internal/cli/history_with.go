package cli

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// This file is what --with adds to the history's list.

func hasPackages(e *runtime.HistoryEntry) bool { return len(e.Packages) > 0 }

// search lists the entries that opts.With selects, and says what it could not search.
func (o *historyOptions) search(a *app, opts runtime.HistoryOptions, found runtime.HistorySearch) error {
	entries := found.Entries
	matches := slices.DeleteFunc(slices.Clone(entries), func(e *runtime.HistoryEntry) bool { return !hasPackages(e) })
	var unknown text.Groups
	for _, e := range entries {
		if !hasPackages(e) {
			unknown.Add(e.PackagesUnknown, e.ID)
		}
	}
	// The limit counts only matches, so that no unknown entry pushes one out.
	shown := o.last(matches)
	var err error
	if o.json {
		dropped := matches[:len(matches)-len(shown)]
		err = a.printJSON(append([]*runtime.HistoryEntry{}, slices.DeleteFunc(entries, func(e *runtime.HistoryEntry) bool { return slices.Contains(dropped, e) })...))
	} else if len(shown) > 0 {
		err = printEntries(a.stdout, shown, opts.Dir == "")
	}
	o.noteLimit(a, len(matches))
	if len(matches) == 0 {
		a.note(describeNoMatch(text.Some(opts.With), found))
	}
	if !o.json && slices.ContainsFunc(shown, hasListed) {
		a.note("(listed) marks a package that the image only lists for setup.sh; a box had it only if setup.sh installed it")
	}
	for reason, ids := range unknown.All() {
		a.notef("cannot tell for %s (%s): %s", countBoxes(len(ids)), text.Some(ids), reason)
	}
	if opts.Dir != "" {
		a.note("only this project was searched; --all searches every project")
	}
	return err
}

func hasListed(e *runtime.HistoryEntry) bool {
	return slices.ContainsFunc(e.Packages, func(p runtime.HistoryPackage) bool { return p.Listed })
}

func countBoxes(n int) string {
	if n == 1 {
		return "1 box"
	}
	return strconv.Itoa(n) + " boxes"
}

// describeNoMatch counts only the boxes that were searched in full, and says how far
// back they go, since the history may have been trimmed.
func describeNoMatch(asked string, found runtime.HistorySearch) string {
	switch {
	case found.Cleared > 0:
		return "found no " + asked + " in " + countBoxes(found.Cleared) + " since " + found.ClearedSince.Local().Format(listedTime)
	case len(found.Entries) > 0:
		return "no box is known to have held " + asked
	}
	return "the history has no box to search"
}

// describePackages names each release once, however many copies the image had.
func describePackages(packages []runtime.HistoryPackage) string {
	var installed, listed []string
	for _, p := range packages {
		// A tag says enough in a table.
		version, _, _ := strings.Cut(p.Version, "@")
		release := p.Kind + ":" + p.Name + "@" + cmp.Or(version, unknown)
		if p.Listed {
			listed = append(listed, release)
		} else {
			installed = append(installed, release)
		}
	}
	for _, release := range listed {
		if !slices.Contains(installed, release) {
			installed = append(installed, release+" (listed)")
		}
	}
	slices.Sort(installed)
	return text.Some(slices.Compact(installed))
}
