package gitguard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/text"
)

// snapshot holds what a host tool would run, by its path on the host.
type snapshot map[string]item

type item struct {
	// What says why the file matters.
	What string `json:"what"`
	Sum  string `json:"sum,omitempty"`
	// Keys replaces Sum in a git configuration: a digest for each key that matters.
	Keys map[string]string `json:"keys,omitempty"`
	// Routine is set if a new file of this kind need not be reported, as with a new clone's configuration.
	Routine bool `json:"routine,omitempty"`
	// Always is set if the item is to be reported even when it has not changed.
	Always bool `json:"always,omitempty"`
}

// Change is a file that the user should look at before the host's tools do.
type Change struct {
	// Path is on the host.
	Path string
	// How is "new", "changed", "unchecked" or "unguarded".
	How string
	// What says why it matters.
	What string
}

// String is safe to print, whatever the box called the file.
func (c Change) String() string { return text.Clean(fmt.Sprintf("%s: %s (%s)", c.How, c.Path, c.What)) }

// compare ignores deleted files, since they run nothing.
func compare(before, after snapshot) []Change {
	const maxKeys = 8
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(after)) {
		now := after[path]
		was, existed := before[path]
		change := Change{Path: path, How: "changed", What: now.What}
		var keys []string
		for key, sum := range now.Keys {
			if was.Keys[key] != sum {
				keys = append(keys, fmt.Sprintf("%.80s", key))
			}
		}
		switch {
		case now.Always:
			change.How = "unchecked"
		case !existed && !now.Routine:
			change.How = "new"
		case !existed || len(keys) == 0 && (now.Sum == was.Sum || now.Sum == ""):
			continue
		}
		slices.Sort(keys)
		if len(keys) > maxKeys {
			keys = append(keys[:maxKeys], fmt.Sprint("and ", len(keys)-maxKeys, " more"))
		}
		if len(keys) > 0 {
			change.What += ": " + strings.Join(keys, ", ")
		}
		changes = append(changes, change)
	}
	return changes
}

// Report formats the changes as one message, or returns "" if there are none. It lists every
// one: a box could flood a truncated list to hide the change that matters.
func Report(changes []Change) string {
	if len(changes) == 0 {
		return ""
	}
	lines := []string{"files that tools on this host run automatically were touched while the box ran; review them before you use git, a shell or an editor there:"}
	for _, change := range changes {
		lines = append(lines, "  "+change.String())
	}
	return strings.Join(lines, "\n")
}
