package clone

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

//go:embed inbox/sync.sh
var syncScript string

// maxListed bounds the host's commits that the message of a sync lists.
const maxListed = "100"

// sharedMessage starts the message of a sync's parent commit, which is made if no
// commit has the state that both sides share.
const sharedMessage = "What the host and the clone "

// Synced is documented as runtime.Synced.
type Synced struct {
	Outcome   Outcome  `json:"outcome"`
	Branch    string   `json:"branch"`
	Commit    string   `json:"commit"`
	Conflicts []string `json:"conflicts"`
}

// SyncOptions describes a sync.
type SyncOptions struct {
	// Name is the clone's name, for the messages of new commits.
	Name string
	// Hidden and Private are left out, as in [SeedOptions].
	Hidden, Private []string
	// Record is called before anything is changed.
	Record Recorder
}

// Sync merges what the host has committed into the clone, which run may write to. The host's
// commits arrive as one, since their own trees could hold hidden files.
func (w *Work) Sync(ctx context.Context, opts SyncOptions, run Runner) (Synced, error) {
	s, from := w.repo.session(ctx), w.from()
	result := Synced{Outcome: UpToDate, Branch: s.branch(), Commit: s.commitOf("HEAD")}
	if result.Commit == "" {
		s.fail(fault.Of(fault.ErrConflict, "no commit is checked out; switch to the branch that the clone should get"))
	} else if w.unresolved || s.addsMarkers(w) {
		s.fail(unresolvedError(opts.Name))
	}
	excluded := SeedOptions{Hidden: opts.Hidden, Private: opts.Private}.excluded()
	s.rejectExternalContent(excluded)
	fork := cmp.Or(s.commitOf(from.Tip), w.Base)
	changes := s.committedSince(from.Tree, fork, result.Commit, excluded)
	if len(changes) == 0 || s.err != nil {
		return result, s.err
	}

	shared := from.Head
	if s.treeOf(shared) != from.Tree {
		shared = s.ownCommit(from.Tree, sharedMessage+opts.Name+" both had", shared)
	}
	ref := "host/" + cmp.Or(result.Branch, "detached")
	var subjects string
	for line := range strings.Lines(s.run("rev-list", "--max-count="+maxListed, "--format=- %h %<(200,trunc)%s", result.Commit, "--not", fork)) {
		if strings.HasPrefix(line, "- ") {
			subjects += "\n" + strings.TrimSpace(line)
		}
	}
	t := Transfer{State: State{Tree: s.patched(from.Tree, changes)}, Tip: result.Commit, Sync: true}
	t.Head = s.ownCommit(t.Tree, fmt.Sprintf("Bring %s at %.12s\n%s", ref, result.Commit, subjects), shared)
	if s.err == nil {
		s.err = opts.Record(append(slices.Clip(w.Transfers), t))
	}
	w.repo.scratch.sender.Wait()
	conflicts := newListing()
	args := []string{ref, t.Head, opts.Name, s.commitOf(w.snapshot + "^2")}
	s.pack(lines([]string{t.Head, "^" + w.Base, "^" + w.lastCommit()}), false, func(pack io.Reader) error {
		return run(ctx, folderScript+syncScript, args, pack, &conflicts)
	})
	result.Outcome = Merged
	if len(conflicts.Bytes()) > 0 {
		result.Outcome, result.Conflicts = Conflict, strings.Split(strings.TrimSuffix(string(conflicts.Bytes()), "\x00"), "\x00")
	}
	return result, s.err
}

// committedSince returns how head differs from tree, which is the clone's version of the commit fork.
func (s *session) committedSince(tree, fork, head string, excluded func(string) bool) []edit {
	// A change that the clone began with stays as long as the host has it uncommitted.
	pending, committed := map[string]bool{}, pathsOf(s.edits(fork, head))
	for _, d := range s.status("all") {
		pending[d.path] = !committed[d.path]
	}
	for _, file := range s.neverFetched(head) {
		pending[file] = true
	}
	return slices.DeleteFunc(s.edits(tree, head), func(e edit) bool { return pending[e.path] || excluded(e.path) })
}

// newListing collects what a box prints.
func newListing() text.Head { return text.Head{Limit: maxListing, Full: files.TooLarge(maxListing)} }
