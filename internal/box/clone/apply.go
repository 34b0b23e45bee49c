package clone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/fault"
)

// Outcome is documented, with its values, as runtime.Outcome.
type Outcome string

// The outcomes of an apply or a sync.
const (
	UpToDate    Outcome = "up-to-date"
	FastForward Outcome = "fast-forward"
	Merged      Outcome = "merged"
	NewBranch   Outcome = "new-branch"
	Conflict    Outcome = "conflict"
)

// Applied is documented as runtime.Applied.
type Applied struct {
	Outcome   Outcome  `json:"outcome"`
	Branch    string   `json:"branch"`
	Commit    string   `json:"commit"`
	Conflicts []string `json:"conflicts"`
}

// A Recorder stores the clone's transfers for the next [History].
type Recorder func([]Transfer) error

// ApplyOptions describes an apply.
type ApplyOptions struct {
	// Name is the clone's name, for the messages of new commits.
	Name string
	// Branch is a new branch for the work. Without one it goes onto the current branch.
	Branch string
	// Record is called before anything is changed, and again with the result.
	Record Recorder
	Warn   func(format string, args ...any)
}

// Apply makes the changes that [Work.Changes] lists. The work must have been received into a
// [Repo.Quarantine]. After an error, the user's files and branches are unchanged.
func (w *Work) Apply(ctx context.Context, opts ApplyOptions) (Applied, error) {
	s := w.repo.session(ctx)
	changes := s.edits(w.from().Tree, w.Tree)
	var submodules []string
	for _, e := range changes {
		if e.to.mode == gitlinkMode {
			submodules = append(submodules, e.path)
		}
	}
	if len(submodules) > 0 {
		s.fail(fault.Invalid("the work adds or moves the submodule %s, whose files would not be applied; in the clone, commit those files instead, or revert the change", quoteFew(submodules)))
	} else if w.unresolved || s.addsMarkers(w) {
		s.fail(unresolvedError(opts.Name))
	}
	plan := s.planCurrentBranch
	if opts.Branch != "" {
		plan = s.planNewBranch
	}
	result, l := plan(w, opts, changes)
	if l != nil && s.err == nil {
		s.applyAndRecord(w, opts, l)
	}
	if errors.Is(s.err, errHalfDone) {
		return Applied{}, s.err
	} else if s.err != nil {
		return Applied{}, fmt.Errorf("nothing was changed: %w", s.err)
	}
	return result, nil
}

// addsMarkers reports whether the work adds conflict markers from a sync. After 'git
// add' the index does not show that.
func (s *session) addsMarkers(w *Work) bool {
	const marker = ">>>>>>> refs/remotes/host/"
	return w.from().Sync && strings.Contains(s.run(slices.Concat(compare, []string{"-U0", "--no-color", "-G^" + marker, w.from().Tree, w.Tree})...), "\n+"+marker)
}

func unresolvedError(name string) error {
	return fault.Of(fault.ErrConflict, "the clone has an unresolved conflict; in 'boxbuild run --clone %s' or in its Pod, remove its markers, and 'git add' or 'git rm' the files that 'git status' names", name)
}

// applyAndRecord performs a planned apply, and records it.
func (s *session) applyAndRecord(w *Work, opts ApplyOptions, l *landing) {
	t := Transfer{State: State{w.lastCommit(), w.Tree}, Tip: l.tip, From: w.from().Tree, Branch: l.branch, NewBranch: l.head == ""}
	// The next apply is computed from this state, so git must not prune it, whatever happens to the branch.
	l.keeperRef, l.kept = keeperRef(w.ID), s.commitOf(keeperRef(w.ID))
	if l.kept == "" {
		l.kept = w.Start
	}
	t.Keeper = s.ownCommit(w.Tree, "What the clone "+opts.Name+" held at an apply", l.kept, w.snapshot, l.tip)
	l.keeper = t.Keeper
	if s.err != nil {
		return
	}
	s.err = opts.Record(append(slices.Clip(w.Transfers), t))
	if s.err != nil {
		return
	}
	s.land(l)
	if s.err == nil {
		t.Done = l.mergeMessage == ""
		w.Transfers = append(w.Transfers, t)
		if t.Done {
			w.past = append(w.past, t)
		}
	}
	// If this fails, the outcome can still be read from the repository.
	if err := opts.Record(w.Transfers); err != nil && s.err == nil {
		opts.Warn("%v", err)
	}
}

// otherWay ends the errors that applying to a new branch would avoid.
var otherWay = fault.Messagef("or put the work on a new branch with %s", fault.Field("ApplyOptions.Branch").Is("NAME"))

func (s *session) planNewBranch(w *Work, opts ApplyOptions, changes []edit) (Applied, *landing) {
	ref := "refs/heads/" + opts.Branch
	if _, valid := s.try("check-ref-format", ref); !valid || strings.HasPrefix(opts.Branch, "-") || opts.Branch == "HEAD" {
		s.fail(fault.Invalid("%.200q cannot name a branch; use a name such as agent/%s", opts.Branch, opts.Name))
	}
	if existing := s.commitOf(ref); existing != "" {
		there := *w
		there.since = s.since(w, opts.Branch, existing)
		if there.from().Tree != w.Tree || s.countCommits(&there) > 0 {
			s.fail(fault.Of(fault.ErrConflict, "the branch %s exists; choose a new name, or switch to it and apply there", opts.Branch))
		}
		return Applied{Outcome: UpToDate, Branch: opts.Branch, Commit: existing}, nil
	}
	// The branch starts where the work does, unless the host has rewritten or dropped that commit.
	fork, head := w.from().Tip, s.commitOf("HEAD")
	starts := []string{s.commitOf("refs/heads/" + w.Branch), head}
	if w.WasApplied() {
		slices.Reverse(starts)
	}
	if head == "" && starts[0] == starts[1] || s.onABranch(fork) || s.reaches(fork, head) {
		starts = append([]string{fork}, starts...)
	}
	var conflicts []string
	for _, onto := range slices.DeleteFunc(starts, func(commit string) bool { return commit == "" }) {
		m, carried := s.merger(w.from().Tree, onto), s.carried(w, onto)
		result := m.mergeExcluding(changes, carried)
		conflicts = result.conflicts()
		if result.clean() {
			tip := s.replay(w, opts.Name, onto, m, result.tree)
			return Applied{Outcome: NewBranch, Branch: opts.Branch, Commit: tip}, &landing{branch: opts.Branch, tip: tip}
		}
	}
	s.fail(fault.Of(fault.ErrConflict, "the work conflicts with what you have rewritten, in %s; apply it to the current branch for git's markers, or resolve it in the clone after 'boxbuild work sync %s'", quoteFew(conflicts), opts.Name))
	return Applied{}, nil
}

func (s *session) planCurrentBranch(w *Work, opts ApplyOptions, changes []edit) (Applied, *landing) {
	gitDir := s.gitDir()
	for _, mark := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"} {
		if _, err := os.Lstat(filepath.Join(gitDir, mark)); err == nil {
			s.fail(fault.Of(fault.ErrConflict, "a merge, rebase or the like is in progress; finish or abort it as 'git status' says, %s", otherWay))
		}
	}
	from, head, branch := w.from(), s.commitOf("HEAD"), s.branch()
	if head == "" || branch == "" {
		s.fail(fault.Of(fault.ErrConflict, "no branch with a commit is checked out; switch to one, %s", otherWay))
	}
	result := Applied{Outcome: UpToDate, Branch: branch, Commit: head}
	if len(changes) == 0 && s.countCommits(w) == 0 {
		return result, nil
	}

	m := s.merger(from.Tree, head)
	folder := s.folder(m, changes)
	committed := m.mergeExcluding(changes, folder.seen)
	l := &landing{branch: branch, head: head}
	if !committed.clean() {
		l.tip, l.mergeMessage = s.conflictingTip(w, opts.Name, head, m, committed, changes), mergeMessage(opts.Name)
		marked := m.withLabels(committed, "HEAD", "the clone "+opts.Name)
		l.checkout = folder.checkout(marked, marked, committed)
		result.Outcome, result.Conflicts = Conflict, committed.conflicts()
		return result, l
	}
	// The folder also keeps the user's uncommitted changes that the clone has built on.
	inFolder := committed
	if len(folder.seen) > 0 {
		inFolder = s.merger(from.Tree, s.patched(head, folder.seen)).merge(changes)
	}
	l.checkout = folder.checkout(committed.tree, inFolder.tree, inFolder)
	l.tip = s.replay(w, opts.Name, head, m, committed.tree)
	result.Commit = l.tip
	if l.tip != head || len(l.checkout.files) > 0 {
		result.Outcome = Merged
		if head == from.Tip {
			result.Outcome = FastForward
		}
	}
	return result, l
}

// conflictingTip returns the commit that the user is left to merge. It has the clone's commits
// where they forked, or, if the host has rewritten that commit, on head without the conflicting files.
func (s *session) conflictingTip(w *Work, name, head string, m *merger, result merged, changes []edit) string {
	onto, from := head, w.from()
	if from.Tip != head && s.reaches(from.Tip, head) {
		onto, m = from.Tip, s.merger(from.Tree, from.Tip)
		result = m.mergeExcluding(changes, s.carried(w, onto))
	}
	tip := s.replay(w, name, onto, m, m.withoutConflicts(result))
	if s.contains(head, tip) {
		// A finished merge can later be distinguished from an aborted one only by a commit that the branch lacks.
		return s.commit(s.treeOf(tip), "Work of the clone "+name, tip)
	}
	return tip
}

// carried returns the changes that were uncommitted when the clone was made, and that commit still lacks.
func (s *session) carried(w *Work, commit string) []edit {
	if w.Start == w.Base {
		return nil
	}
	moved := pathsOf(s.edits(w.Base, commit))
	return slices.DeleteFunc(s.edits(w.Base, w.Start), func(e edit) bool { return moved[e.path] })
}
