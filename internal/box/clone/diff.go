package clone

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Change is documented as runtime.WorkFile.
type Change struct {
	Path       string `json:"path"`
	Status     string `json:"status"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
	Binary     bool   `json:"binary"`
	HostRuns   string `json:"hostRuns,omitempty"`
}

// compare is a diff command that runs no program that .gitattributes names.
var compare = []string{"-c", "core.bigFileThreshold=16m", "-c", "core.quotePath=false", "diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}

// Changes lists the files that the clone has changed, committed or not, and counts its commits.
// It leaves out what an earlier apply brought to the current branch, and what a sync brought to the clone.
func (w *Work) Changes(ctx context.Context) (all []Change, commits int, err error) {
	s := w.repo.session(ctx)
	edits := s.edits(w.from().Tree, w.Tree)
	for i, record := range s.list(slices.Concat(compare, []string{"-z", "--numstat", "--no-renames", w.from().Tree, w.Tree})...) {
		if i >= len(edits) {
			break
		}
		c, counts := Change{Path: edits[i].path, Status: "modified"}, strings.SplitN(record, "\t", 3)
		c.Insertions, _ = strconv.Atoi(counts[0])
		c.Deletions, _ = strconv.Atoi(counts[1])
		c.Binary = counts[0] == "-"
		if edits[i].from.absent() {
			c.Status = "added"
		} else if edits[i].to.absent() {
			c.Status = "deleted"
		}
		all = append(all, c)
	}
	commits = s.countCommits(w)
	return all, commits, s.err
}

// Patch calls read with the changes as a unified diff, without any conversion of the files' bytes.
func (w *Work) Patch(ctx context.Context, read func(io.Reader) error) error {
	s := w.repo.session(ctx)
	s.edits(w.from().Tree, w.Tree) // This refuses too many files, before any is shown.
	s.stream(nil, read, slices.Concat(compare, []string{"--patch", "--find-renames", "--no-color", w.from().Tree, w.Tree})...)
	return s.err
}
