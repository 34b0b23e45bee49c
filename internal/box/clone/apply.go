package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/box/fault"
)

// Outcome says what an apply did.
type Outcome string

// The outcomes. After Conflict the files have the usual markers, and a merge is in progress.
const (
	UpToDate    Outcome = "up-to-date"
	FastForward Outcome = "fast-forward"
	Merged      Outcome = "merged"
	NewBranch   Outcome = "new-branch"
	Conflict    Outcome = "conflict"
)

// Applied is the result of an apply.
type Applied struct {
	Outcome Outcome `json:"outcome"`
	// Branch got the work, and is now at Commit.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Conflicts are the files that are left to resolve.
	Conflicts []string `json:"conflicts"`
}

// ApplyOptions describes an apply.
type ApplyOptions struct {
	// Name is the clone's, for the messages of new commits.
	Name string
	// Branch is a new branch for the work. Without one it goes onto the current branch.
	Branch string
	// Earlier are the commits that earlier applies of this clone have offered.
	Earlier []string
	// Offer is told the commit that holds the work, before anything is changed.
	Offer func(tip string) error
	Warn  func(format string, args ...any)
}

// Apply brings the work into the repository. With an error, nothing that the user has was changed.
func (w *Work) Apply(ctx context.Context, opts ApplyOptions) (Applied, error) {
	s := w.repo.session(ctx)
	var submodules []string
	for _, e := range s.edits(w.Start, w.Tree) {
		if e.to.mode == gitlinkMode {
			submodules = append(submodules, e.path)
		}
	}
	if len(submodules) > 0 {
		s.fail(fault.Invalid("the work adds or moves the submodule %s, whose files would stay behind; in the clone, commit those files in its place, or take the change back", some(submodules)))
	}
	var result Applied
	if opts.Branch != "" {
		result = s.ontoNewBranch(w, opts)
	} else {
		result = s.ontoCurrentBranch(w, opts)
	}
	if s.err != nil {
		return Applied{}, fmt.Errorf("nothing was changed: %w", s.err)
	}
	return result, nil
}

// tip returns a commit with the clone's commits and, on top of them, what it left
// uncommitted. It builds on the earlier tips that are on the branch at onto, which may be "",
// so that what they brought is not merged a second time.
func (s *session) tip(w *Work, opts ApplyOptions, onto string) string {
	// What the user had uncommitted, and the clone has neither changed nor committed, is not its work.
	touched := pathsOf(slices.Concat(s.edits(w.Start, w.Tree), s.edits(w.Base, cmp.Or(w.Head, w.Base))))
	tree := s.undo(w.Tree, slices.DeleteFunc(s.edits(w.Base, w.Start), func(e edit) bool { return touched[e.path] }))

	parents := []string{cmp.Or(w.Head, w.Base), w.Base}
	for _, earlier := range opts.Earlier {
		if onto != "" && s.commitOf(earlier) != "" && s.contains(onto, earlier) {
			parents = append(parents, earlier)
		}
	}
	parents = strings.Fields(s.ask(append([]string{"merge-base", "--independent"}, parents...)...))
	if len(parents) == 1 && s.treeOf(parents[0]) == tree {
		return parents[0]
	}
	return s.commit(tree, "Uncommitted work of the clone "+opts.Name, parents...)
}

func (s *session) offer(opts ApplyOptions, tip string) {
	if s.err == nil {
		s.err = opts.Offer(tip)
	}
}

func (s *session) ontoNewBranch(w *Work, opts ApplyOptions) Applied {
	ref := "refs/heads/" + opts.Branch
	if _, valid := s.try("check-ref-format", ref); !valid || strings.HasPrefix(opts.Branch, "-") || opts.Branch == "HEAD" {
		s.fail(fault.Invalid("%.200q cannot name a branch; use a name such as agent/%s", opts.Branch, opts.Name))
	}
	existing := s.commitOf(ref)
	result := Applied{Outcome: NewBranch, Branch: opts.Branch, Commit: s.tip(w, opts, existing)}
	if existing != "" && s.contains(existing, result.Commit) {
		s.offer(opts, result.Commit)
		return Applied{Outcome: UpToDate, Branch: opts.Branch, Commit: existing}
	} else if existing != "" {
		s.fail(fault.Of(fault.ErrConflict, "the branch %s exists; choose a new name, or switch to it and apply there", opts.Branch))
	}
	s.offer(opts, result.Commit)
	s.finish("update-ref", "-m", "boxbuild work apply", ref, result.Commit, "")
	return result
}

// otherWay ends the refusals that a new branch would not meet.
const otherWay = "or put the work on a new branch with ApplyOptions.Branch=NAME"

func (s *session) ontoCurrentBranch(w *Work, opts ApplyOptions) Applied {
	for _, mark := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"} {
		if _, err := os.Lstat(s.path(mark)); err == nil {
			s.fail(fault.Of(fault.ErrConflict, "a merge, rebase or the like is in progress; finish or abort it as 'git status' says, %s", otherWay))
		}
	}
	head, result := s.commitOf("HEAD"), Applied{Branch: s.branch()}
	if head == "" || result.Branch == "" {
		s.fail(fault.Of(fault.ErrConflict, "no branch with a commit is checked out; switch to one, %s", otherWay))
	}
	tip := s.tip(w, opts, head)
	message := "Merge the work of the clone " + opts.Name
	switch {
	case s.contains(head, tip):
		s.offer(opts, tip)
		result.Outcome, result.Commit = UpToDate, head
		return result
	case s.contains(tip, head):
		result.Outcome, result.Commit = FastForward, tip
	default:
		tree, clean := s.merge(w, head, tip)
		if !clean {
			s.clearTheWay(head, tree, false)
			s.offer(opts, tip)
			result.Outcome, result.Commit, result.Conflicts = Conflict, head, s.mergeWithMarkers(tip, message)
			return result
		}
		result.Outcome, result.Commit = Merged, s.commit(tree, message, head, tip)
	}
	others := s.count(w.Base, head)
	s.clearTheWay(head, result.Commit, true)
	s.offer(opts, tip)
	s.finish(append(mergeCommand, "--ff-only", result.Commit)...)
	if others > 0 && s.err == nil {
		opts.Warn("%s lacked the commit that the clone began with, so the work has brought %d more of that history", result.Branch, others)
	}
	return result
}

// mergeCommand overrides the settings that would move the user's changes or leave the merge half made.
var mergeCommand = []string{"merge", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--no-verify-signatures", "--no-edit"}

// merge returns the merged tree, which has markers unless clean is set. It changes no file.
func (s *session) merge(w *Work, head, tip string) (tree string, clean bool) {
	// Where the user has since committed just what the clone began with, the clone's version is
	// the later one. To git they would be two changes of the same lines.
	if shared, _ := s.try("merge-base", head, tip); shared == w.Base && w.Start != w.Base {
		differs, inWork := pathsOf(s.edits(w.Start, head)), pathsOf(s.edits(w.Start, w.Tree))
		carried := slices.DeleteFunc(s.edits(w.Base, w.Start), func(e edit) bool { return differs[e.path] || !inWork[e.path] })
		head = s.commit(s.undo(head, carried), "scratch", head)
	}
	output, clean := s.try("merge-tree", "--write-tree", "--no-messages", head, tip)
	if refused, ok := errors.AsType[*gitError](s.err); ok && refused.command == "merge-tree" {
		s.err = fmt.Errorf("git cannot merge the work, which takes version 2.38 or later; upgrade git, %s (%w)", otherWay, s.err)
	}
	tree, _, _ = strings.Cut(output, "\n")
	return tree, clean
}

// mergeWithMarkers leaves a merge in progress, and returns its files with conflicts.
func (s *session) mergeWithMarkers(tip, message string) []string {
	if s.err != nil {
		return nil
	}
	s.finish(slices.Concat(s.identity(), mergeCommand, []string{"--no-ff", "--no-commit", "-m", message, tip})...)
	// By now the user's files may have changed, and they must hear of it.
	after := s.repo.session(context.WithoutCancel(s.ctx))
	if after.commitOf("MERGE_HEAD") == tip {
		s.err = nil
	}
	return after.list("diff", "-z", "--name-only", "--diff-filter=U")
}
