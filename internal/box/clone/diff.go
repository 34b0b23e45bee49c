package clone

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Change is a file that differs from what the clone began with.
type Change struct {
	Path string `json:"path"`
	// Status is "added", "modified" or "deleted".
	Status     string `json:"status"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
	// Binary is also set for a file over 16 MiB. Its lines are not counted or shown.
	Binary bool `json:"binary"`
	// HostRuns says which program of the host would run the file or take commands from it.
	HostRuns string `json:"hostRuns,omitempty"`
}

// compare runs no program that .gitattributes names.
var compare = []string{"-c", "core.bigFileThreshold=16m", "-c", "core.quotePath=false", "diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}

// Changes lists the files that the clone has changed, committed or not, and counts its commits.
func (w *Work) Changes(ctx context.Context) (all []Change, commits int, err error) {
	s := w.repo.session(ctx)
	edits := s.edits(w.Start, w.Tree)
	for i, record := range s.list(slices.Concat(compare, []string{"-z", "--numstat", "--no-renames", w.Start, w.Tree})...) {
		if i >= len(edits) {
			break
		}
		c, counts := Change{Path: edits[i].path, Status: "modified"}, strings.SplitN(record, "\t", 3)
		c.Insertions, _ = strconv.Atoi(counts[0])
		c.Deletions, _ = strconv.Atoi(counts[1])
		c.Binary = counts[0] == "-"
		if edits[i].from.mode == absentMode {
			c.Status = "added"
		} else if edits[i].to.mode == absentMode {
			c.Status = "deleted"
		}
		all = append(all, c)
	}
	if w.Head != "" {
		commits = s.count(w.Head, w.Base)
	}
	return all, commits, s.err
}

// count counts the commits that lead to tip and not to other.
func (s *session) count(tip, other string) int {
	n, _ := strconv.Atoi(s.ask("rev-list", "--count", tip, "--not", other))
	return n
}

// Patch gives read the changes as a unified diff, in the bytes that the files have.
func (w *Work) Patch(ctx context.Context, read func(io.Reader) error) error {
	s := w.repo.session(ctx)
	s.stream(nil, read, slices.Concat(compare, []string{"--patch", "--find-renames", "--no-color", w.Start, w.Tree})...)
	return s.err
}
