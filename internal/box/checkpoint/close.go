package checkpoint

import (
	"context"
	"os"
	"slices"
	"strings"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// close replaces the initial snapshot with just the differences. Summarize must have run first.
func (f *Folder) close(ctx context.Context, id string) error {
	unlock, err := f.disk.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(f.disk.before(id)); files.Absent(err) {
		return nil // Another process has ended it.
	}
	if f.changed {
		before, after := f.prune(&Entry{Path: ".", Before: f.Root.Before, After: f.Root.After})
		if err := f.disk.saveChanges(id, before, after); err != nil {
			return err
		}
		f.disk.markUnswept()
	}
	return os.Remove(f.disk.before(id))
}

// prune returns an entry's nodes with only what an undo needs below them, or nil if it needs nothing.
func (f *Folder) prune(s *Entry) (before, after *snapshot.Node) {
	needed := f.needed(s)
	switch {
	case snapshot.Identical(s.Before, s.After) && !needed:
		return nil, nil
	case s.Before.IsDir() && s.After.IsDir() && !s.Unknown():
	case needed || !f.Store.Same(s.Before, s.After):
		return s.Before, s.After
	default:
		return nil, nil
	}
	var befores, afters []*snapshot.Node
	for child := range s.Children() {
		if before, after := f.prune(child); before != nil || after != nil {
			befores, afters = append(befores, before), append(afters, after)
		}
	}
	if len(befores) == 0 && !needed && s.Path != "." && f.Store.Same(s.Before, s.After) {
		return nil, nil
	}
	return s.Before.With(befores), s.After.With(afters)
}

// refFiles are the files and folders of a git folder from which its refs are read.
var refFiles = []string{"HEAD", "packed-refs", "refs", "logs/refs/stash", "objects", "worktrees"}

// needed reports whether a git file is kept even if unchanged: the files that identify a git
// folder and hold its refs, and the objects that the box has made unreachable.
func (f *Folder) needed(s *Entry) bool {
	name := s.InGit()
	if s.IsObject() && name != "objects" {
		return f.prunable[s.Git.Path] || f.prunable[s.Path] || strings.Contains(name, "sharedindex.")
	}
	return name != "" && slices.ContainsFunc(refFiles, func(ref string) bool { return files.Nested("/"+ref, "/"+name) })
}
