package trust

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// A lock can change in thousands of lines. The file's lines are all shown.
const maxLockLines = 30

// Review says how s differs from the approval a, which may be nil. It is safe
// to print. Changes of access come last, where nothing can scroll them away.
func (r Record) Review(a *Approval, s State) string {
	if a == nil {
		a = &Approval{Lock: hash("")}
	}
	var b strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			b.WriteString(title + ":\n")
		}
		for _, line := range lines {
			b.WriteString("  " + text.Clean(strings.ReplaceAll(line, "\t", "  ")) + "\n")
		}
	}
	section("The lock", r.lockChanges(a, s.Lock))
	section("The file", changedLines(a.File, s.File))
	section("Files that it names", namedChanges(a.Named, s.Named))
	section("WHAT THE BOX CAN REACH", a.AccessChanges(s))
	return b.String()
}

// AccessChanges has a line for each setting of access in which s differs from a, which may be nil.
func (a *Approval) AccessChanges(s State) []string {
	if a == nil {
		a = &Approval{}
	}
	return append(a.Dropped(s), missing("! now: ", s.Access, a.Access)...)
}

// Dropped has a line for each approved setting of access that s lacks.
func (a *Approval) Dropped(s State) []string { return missing("! no longer: ", a.Access, s.Access) }

func (r Record) lockChanges(a *Approval, lock string) []string {
	switch {
	case a.Lock == hash(lock):
		return nil
	case lock == "":
		return []string{"deleted"}
	case a.Lock == hash(""):
		return []string{fmt.Sprintf("new, with %d lines", strings.Count(lock, "\n"))}
	}
	before, err := files.Read(r.stem+".lock", format.MaxSize)
	if err != nil || hash(string(before)) != a.Lock {
		return []string{"changed"}
	}
	lines := changedLines(string(before), lock)
	if more := len(lines) - maxLockLines; more > 0 {
		return append(lines[:maxLockLines], fmt.Sprintf("and %d more lines; the approved lock is %s", more, r.stem+".lock"))
	}
	return lines
}

func changedLines(before, after string) (lines []string) {
	marks := map[diffmatchpatch.Operation]string{diffmatchpatch.DiffDelete: "- ", diffmatchpatch.DiffInsert: "+ "}
	// Past its time, the diff is still right, only longer.
	for _, change := range diff.DoWithTimeout(before, after, time.Second) {
		if mark, changed := marks[change.Type]; changed {
			for line := range strings.Lines(change.Text) {
				lines = append(lines, mark+strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return lines
}

func namedChanges(before, after map[string]string) (lines []string) {
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if _, still := after[path]; !still {
			lines = append(lines, "gone: "+path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if old, known := before[path]; !known {
			lines = append(lines, "new: "+path)
		} else if old != after[path] {
			lines = append(lines, "changed: "+path)
		}
	}
	return lines
}

// missing returns the lines of from that other lacks, each after mark.
func missing(mark string, from, other []string) (lines []string) {
	other = slices.Sorted(slices.Values(other))
	for _, line := range from {
		if _, found := slices.BinarySearch(other, line); !found {
			lines = append(lines, mark+line)
		}
	}
	return lines
}
