package clone

import (
	"context"
	"slices"
	"strings"
)

// maxSearched is how many of the host's newest commits are searched for applied content.
const maxSearched = "2000"

// Held reports whether all the clone's work has been applied, and is still on the repository's
// branches. It may have been rebased or squashed there.
func (w *Work) Held(ctx context.Context) (bool, error) {
	s := w.repo.session(ctx)
	offered := slices.ContainsFunc(w.past[1:], func(t Transfer) bool { return !t.Sync && t.State == State{w.lastCommit(), w.Tree} })
	if !offered && (w.from().Tree != w.Tree || s.countCommits(w) > 0) {
		return false, s.err
	}
	// A sync adds the host's changes in between, so the applies before and after it are checked separately.
	for rest := w.past[1:]; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(t Transfer) bool { return t.Sync })
		if end < 0 {
			end = len(rest)
		}
		if !s.stillHeld(w, rest[:end]) {
			return false, s.err
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return true, s.err
}

// stillHeld reports whether a series of applies is still on the host. For those whose
// commits are on no branch, it looks for their content.
func (s *session) stillHeld(w *Work, applies []Transfer) bool {
	from, lost, branches := "", map[string]bool{}, []string{s.branch(), w.Branch}
	var tips []string
	for _, t := range applies {
		tips, branches = append(tips, t.Tip), append(branches, t.Branch)
	}
	kept := s.onBranches(tips...)
	for _, t := range applies {
		if kept[t.Tip] {
			continue
		} else if from == "" {
			from = t.From
		}
		for _, e := range s.edits(t.From, t.Tree) {
			lost[e.path] = true
		}
	}
	if len(lost) == 0 {
		return true
	}
	var heads []string
	for _, branch := range slices.Compact(slices.Sorted(slices.Values(branches))) {
		if head := s.commitOf("refs/heads/" + branch); head != "" {
			heads = append(heads, head)
		}
	}
	changes := slices.DeleteFunc(s.edits(from, applies[len(applies)-1].Tree), func(e edit) bool { return !lost[e.path] })
	return s.holds(from, changes, []string{"--branches"}, heads, w.Base)
}

// holds reports whether the host has the given changes to the tree from. It has a file if a commit
// that is reachable from the revisions, but not from old, produced exactly that version. It has
// the rest if merging them into one of the heads changes nothing.
func (s *session) holds(from string, changes []edit, revisions, heads []string, old string) bool {
	if s.commitOf(old) != "" {
		revisions = append(slices.Clone(revisions), "--not", old)
	}
	commits := s.run(append([]string{"rev-list", "--max-count=" + maxSearched}, revisions...)...)
	// If git cannot answer, because an object or a feature is missing, the change counts as missing.
	probe, made := *s, map[version]bool{}
	for _, edits := range probe.editsOfCommits(strings.Fields(commits)) {
		for _, e := range edits {
			made[e.version()] = true
		}
	}
	changes = slices.DeleteFunc(slices.Clone(changes), func(e edit) bool { return made[e.version()] })
	return len(changes) == 0 || slices.ContainsFunc(heads, func(head string) bool {
		probe := *s
		merged := probe.merger(from, head).merge(changes)
		return merged.clean() && merged.tree == probe.treeOf(head) && probe.err == nil
	})
}
