package lockcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/lockfile"
	"boxbuild/pins"
)

// checkDeclaration names what was edited since the last relock.
func checkDeclaration(now, then pins.Declaration) []Problem {
	wanted, found := asked(now), asked(then)
	either := maps.Clone(wanted)
	maps.Copy(either, found)
	var problems []Problem
	for _, key := range slices.SortedFunc(maps.Keys(either), func(a, b line) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.pin, b.pin))
	}) {
		if slices.Equal(wanted[key], found[key]) {
			continue
		}
		was := "no lock for it"
		if len(found[key]) > 0 {
			was = "a lock for " + strings.Join(found[key], " and ")
		}
		problems = append(problems, Problem{
			Kind: key.kind, Pin: key.pin, Wanted: cmp.Or(strings.Join(wanted[key], " and "), absent), Found: was, Stale: true,
		})
	}
	return problems
}

type line struct {
	kind lockfile.Kind
	pin  string
}

// asked flattens a declaration to what it says of each pin.
func asked(d pins.Declaration) map[line][]string {
	said := map[line][]string{}
	say := func(kind lockfile.Kind, pin, format string, args ...any) {
		key := line{kind, pin}
		said[key] = append(said[key], fmt.Sprintf(format, args...))
		slices.Sort(said[key])
	}
	say(lockfile.Opencode, OpencodePin, "%s", d.Opencode)
	say(lockfile.Harness, HarnessPin, "%s of %s", d.Harness, d.HarnessRepository)
	for stage, names := range d.Apt {
		for _, name := range names {
			say(lockfile.Apt, string(name), "%s in stage %s", name, stage)
		}
	}
	for _, r := range d.Devtools {
		say(lockfile.Python, r.Project(), "%s in devtools", r)
	}
	for stack, requirements := range d.Stacks {
		for _, r := range requirements {
			say(lockfile.Python, r.Project(), "%s in stack %s", r, stack)
		}
	}
	for name, b := range d.Boxes {
		say(lockfile.Apt, "box "+name, "%s", cmp.Or(strings.TrimSpace(b.Base+" "+b.Snapshot), "a box with no base"))
		say(lockfile.Python, "box "+name, "Python %s with glibc %s", b.Python, b.Glibc)
	}
	return said
}
