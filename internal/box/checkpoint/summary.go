package checkpoint

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/history"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/gitstate"
	"boxbuild/internal/text"
)

// A Summary says what a box changed, and which of those changes git cannot restore.
type Summary struct {
	// Changes counts a git folder as one modified file.
	Changes history.Changes
	// Untracked counts the files that were deleted, and Reset those whose uncommitted edits were dropped.
	Untracked, Reset int
	Commits, Stashes int
	// Unsure says that more commits may be lost.
	Unsure bool
	// Unrestorable has the changed files whose content was not saved.
	Unrestorable []string
}

// Summarize compares before and after. Its count of losses is complete only while the checkpoint is open.
func (c *Checkpoint) Summarize(ctx context.Context) *Summary {
	sum := &Summary{}
	for _, f := range c.Folders {
		t := tally{Summary: sum, c: c, f: f, arrived: map[fileID]bool{}, listed: map[string]bool{}}
		f.prunable = map[string]bool{}
		for s := range f.Changes() {
			t.count(ctx, s)
		}
		if t.mayLose {
			t.countLosses()
		}
	}
	return sum
}

// A tally adds one folder to a summary.
type tally struct {
	*Summary
	c *Checkpoint
	f *Folder
	// arrived has the files at new paths, to distinguish a move from a deletion.
	arrived map[fileID]bool
	// listed has the git folders that have been counted.
	listed  map[string]bool
	mayLose bool
}

func (t *tally) count(ctx context.Context, s *Entry) {
	if !s.NeedsUndo() {
		return
	}
	t.f.changed = true
	if t.f.AfterEnd(s) {
		return
	}
	if s.Before.IsRegular() && !s.Before.IsSkipped() && !t.f.Store.Has(s.Before) {
		t.Unrestorable = append(t.Unrestorable, t.name(s.Path))
	}
	if s.Git != nil {
		t.countGit(ctx, s.Git)
		if t.f.open && path.Base(s.Path) == "index" {
			t.keepStagedBlobs(s)
		}
		return
	}
	if s.After != nil && !s.After.IsDir() {
		t.arrived[fileIDOf(s.After)] = true
	}
	t.mayLose = t.mayLose || s.Before != nil && !s.Before.IsDir()
	switch name := t.name(s.Path); {
	case s.Before.IsDir() && s.After.IsDir():
		t.Changes.Add(name+"/", history.Modified)
	case s.Before != nil && s.After != nil && !s.Before.IsDir() && !s.After.IsDir():
		t.Changes.Add(name, history.Modified)
	default:
		t.addLeaf(name, s.Before, history.Deleted)
		t.addLeaf(name, s.After, history.Added)
	}
}

// addLeaf adds a file or an empty folder. Other folders are represented by their entries.
func (t *tally) addLeaf(path string, n *snapshot.Node, status history.FileStatus) {
	if n.IsDir() && !slices.ContainsFunc(n.Children(), func(child *snapshot.Node) bool { return !child.IsSkipped() }) {
		t.Changes.Add(path+"/", status)
	} else if n != nil && !n.IsDir() && n.Type() != unix.S_IFSOCK {
		t.Changes.Add(path, status)
	}
}

func (t *tally) countGit(ctx context.Context, git *Entry) {
	if t.listed[git.Path] {
		return
	}
	t.listed[git.Path] = true
	status := history.Modified
	if !IsGit(git.Before) {
		status = history.Added
	} else if !IsGit(git.After) {
		status = history.Deleted
	}
	t.Changes.Add(t.name(git.Path)+"/", status)
	if !t.f.open {
		return
	}
	commits, stashes, unsure := gitstate.Lost(ctx, t.f.Store.FS(git.Before), t.f.Store.FS(git.After))
	t.Commits, t.Stashes, t.Unsure = t.Commits+commits, t.Stashes+stashes, t.Unsure || unsure
	t.f.prunable[git.Path] = commits+stashes > 0 || unsure
}

// keepStagedBlobs is for an index that has changed, and may have been the only reference to a blob.
func (t *tally) keepStagedBlobs(index *Entry) {
	git, loose := index.Git, map[string]bool{}
	for _, folder := range git.Before.Folder("objects").Children() {
		for _, object := range folder.Children() {
			loose[folder.Name+object.Name] = true
		}
	}
	// An index that cannot be read holds nothing.
	_ = gitindex.EachObject(t.f.Store.FS(git.Before), index.InGit(), func(blob string) {
		if loose[blob] {
			object := snapshot.Join(git.Path, objectPath(blob))
			t.f.prunable[object], t.f.prunable[path.Dir(object)] = true, true
		}
	})
}

// name returns a path as the history records it: relative in the first folder, and absolute in the others.
func (t *tally) name(path string) string {
	if t.f.Path == t.c.Scope.Folders[0] {
		return path
	}
	return filepath.Join(t.f.Path, path)
}

// Loss says what the box destroyed that git cannot bring back, as in "deleted 2 commits", or is "".
func (s *Summary) Loss() string {
	var deleted, said []string
	for _, lost := range []struct {
		count int
		noun  string
	}{{s.Untracked, "untracked file"}, {s.Commits, "commit"}, {s.Stashes, "stashed change"}} {
		if lost.count > 0 {
			deleted = append(deleted, text.Count(lost.count, lost.noun))
		}
	}
	if len(deleted) > 0 {
		said = append(said, "deleted "+strings.Join(deleted, ", "))
	}
	if s.Unsure {
		said = append(said, "changed refs that may have held other commits")
	}
	if s.Reset > 0 {
		said = append(said, "dropped uncommitted edits in "+text.Count(s.Reset, "file"))
	}
	if len(s.Unrestorable) > 0 {
		said = append(said, "overwrote "+text.Some(s.Unrestorable)+", which the checkpoint had no room for")
	}
	return strings.Join(said, ", and ")
}
