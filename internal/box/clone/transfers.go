package clone

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
)

// History is what the host remembers of a clone.
type History struct {
	// ID is [SeedOptions.ID].
	ID string
	Origin
	// Transfers are in the order in which they began.
	Transfers []Transfer
}

// A Transfer is an apply or a sync: a state of the clone that the host has in full. It is recorded before it
// starts, so that after a kill or a conflict the two repositories show whether it took place.
type Transfer struct {
	// State is what was applied, or for a sync the commit that the clone was given.
	State
	// Tip is the host's commit with that state.
	Tip string `json:"tip"`
	// Done says that the apply is known to have reached its branch.
	Done bool `json:"done"`
	Sync bool `json:"sync,omitempty"`

	// The rest is empty for a sync, and in a record of version 1.

	// From is the tree that the applied changes were measured from.
	From string `json:"from,omitempty"`
	// Branch got the work. With NewBranch it was made for that.
	Branch    string `json:"branch,omitempty"`
	NewBranch bool   `json:"newBranch,omitempty"`
	// Keeper is the commit that the apply added to the clone's ref in the repository.
	Keeper string `json:"keeper,omitempty"`
}

// typesOf returns the type of each of the objects that the repository has.
func (s *session) typesOf(ids ...string) map[string]string {
	types := map[string]string{}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !objectID.MatchString(id) })
	if len(ids) > 0 {
		for line := range strings.Lines(s.runWithInput(lines(ids), "cat-file", "--batch-check=%(objectname) %(objecttype)")) {
			if id, kind, _ := strings.Cut(strings.TrimSpace(line), " "); kind != "missing" {
				types[id] = kind
			}
		}
	}
	return types
}

// existing returns those of the objects that the repository has.
func (s *session) existing(ids ...string) map[string]bool {
	found := map[string]bool{}
	for id := range s.typesOf(ids...) {
		found[id] = true
	}
	return found
}

func (h History) objects() (ids []string) {
	for _, t := range h.Transfers {
		ids = append(ids, t.Head, t.Tree, t.Tip, t.From)
	}
	return ids
}

// past returns the clone's initial state, followed by the transfers that took place. It
// marks the applies among them as done in w.Transfers.
func (s *session) past(w *Work) []Transfer {
	start, found := s.treeOf(w.Start), s.existing(w.objects()...)
	past := []Transfer{{State: State{w.Base, start}, Tip: w.Base}}
	for i, t := range w.Transfers {
		if t.Sync {
			// The clone may have aborted the merge, or gone back to before it.
			if found[t.Head] && s.contains(w.snapshot, t.Head) {
				past = append(past, t)
			}
			continue
		}
		t.Done = t.Done || found[t.Tip] && s.arrived(w.ID, t)
		if !t.Done {
			continue
		}
		w.Transfers[i].Done = true
		// Version 1 did not keep what it had applied from being pruned.
		if !found[t.Tree] {
			nearest := slices.DeleteFunc([]string{t.Tip, t.Head}, func(id string) bool { return !found[id] })
			if len(nearest) == 0 {
				continue
			}
			changed := pathsOf(s.edits(w.Base, nearest[0]))
			t.Tree = s.patched(nearest[0], slices.DeleteFunc(s.edits(w.Base, start), func(e edit) bool { return changed[e.path] }))
		}
		if !found[t.Head] {
			t.Head = w.Base
		}
		if !found[t.From] {
			t.From = start
		}
		past = append(past, t)
	}
	return past
}

// arrived reports whether an apply that was killed, or left a conflict, has since reached a branch.
func (s *session) arrived(id string, t Transfer) bool {
	if t.Keeper != "" && !s.reaches(t.Keeper, s.commitOf(keeperRef(id))) {
		return false
	} else if t.Keeper != "" {
		return s.reaches(t.Tip, s.reflog(t.Branch)...)
	}
	return s.onABranch(t.Tip) || s.reaches(t.Tip, s.reflog(s.branch())...)
}

// since returns the states that the new work is computed from, for the branch that is at head: the last
// apply that the branch received, or the clone's initial state, and each sync after that.
func (s *session) since(w *Work, branch, head string) []Transfer {
	last := 0
	for i := len(w.past) - 1; i > 0 && last == 0 && head != ""; i-- {
		if !w.past[i].Sync && s.received(branch, head, w.past[i]) {
			last = i
		}
	}
	return s.sinceHeld(w, last, head)
}

// sinceHeld is like since, but starts at w.past[last] and advances over the consecutive applies that head still has.
func (s *session) sinceHeld(w *Work, last int, head string) []Transfer {
	from := w.past[last].Tree
	for i := last + 1; i < len(w.past) && head != ""; i++ {
		if t := w.past[i]; t.Sync {
			from = t.Tree
		} else if t.From == from && s.reaches(t.Tip, head) {
			last, from = i, t.Tree
		} else if changes := s.edits(from, t.Tree); len(changes) > 0 && s.holds(from, changes, []string{head}, []string{head}, t.Tip) {
			// A squash or a cherry-pick leaves no trace but the content.
			last, from = i, t.Tree
		}
	}
	return s.withSyncs(w.past[last:])
}

// withSyncs returns the first transfer and the syncs after it. A sync was based on the applies that its
// branch had then, which may differ. So its tree is recomputed as the previous tree plus the sync's changes.
func (s *session) withSyncs(past []Transfer) []Transfer {
	since := append(past[:1:1], syncs(past[1:])...)
	for i := 1; i < len(since); i++ {
		shared := s.treeOf(since[i].Head + "^")
		if shared == since[i-1].Tree {
			continue
		}
		// Where the two conflict, or git is too old to merge them, the sync's version wins.
		probe := *s
		m := probe.merger(shared, since[i].Tree)
		tree := m.withoutConflicts(m.merge(probe.edits(shared, since[i-1].Tree)))
		if !errors.Is(probe.err, errOldGit) {
			since[i].Tree, s.err = tree, probe.err
		}
	}
	return since
}

func syncs(all []Transfer) []Transfer {
	return slices.DeleteFunc(slices.Clone(all), func(t Transfer) bool { return !t.Sync })
}

// received reports whether the branch at head received an apply, whatever happened to its commits later.
func (s *session) received(branch, head string, t Transfer) bool {
	if t.Branch == branch && branch != "" && !t.NewBranch || s.reaches(t.Tip, append(s.reflog(branch), head)...) {
		return true
	}
	// The branch may also have been created from a rewritten version of the branch that received it.
	log := s.reflog(t.Branch)
	later := log[:max(0, slices.Index(log, t.Tip))]
	return len(later) > 0 && slices.ContainsFunc(strings.Fields(s.run("rev-list", head, "--not", t.Tip)), func(commit string) bool {
		return slices.Contains(later, commit)
	})
}

// from is the state that the work is measured from.
func (w *Work) from() Transfer { return w.since[len(w.since)-1] }

// IncludeApplied adds the changes of earlier applies to the work.
func (w *Work) IncludeApplied(ctx context.Context) error {
	s := w.repo.session(ctx)
	w.since = s.withSyncs(w.past)
	return s.err
}

// IncludeDropped adds the changes of earlier applies that the current branch has lost to the work.
func (w *Work) IncludeDropped(ctx context.Context) error {
	s := w.repo.session(ctx)
	w.since = s.sinceHeld(w, 0, s.commitOf("HEAD"))
	return s.err
}

// WasApplied reports whether any apply has taken place.
func (w *Work) WasApplied() bool { return len(syncs(w.past))+1 < len(w.past) }

// lastCommit is the clone's last commit, or the one that it started from if it has none.
func (w *Work) lastCommit() string { return cmp.Or(w.Head, w.Base) }
