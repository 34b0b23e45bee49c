package checkpoint

import (
	"iter"
	"path"
	"strings"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/gitstate"
)

// A Folder is one folder's part of a checkpoint. Once the checkpoint has ended, the root's Before and
// After have only the differences, their parent folders, and some of git's files.
type Folder struct {
	Path  string
	Store *snapshot.Store
	Root  Entry

	disk   folderStore
	ending ending
	// open means that Before and After are complete snapshots.
	open, changed bool
	// prunable has the paths of the objects, or of whole git folders, that git may now prune at any time.
	prunable map[string]bool
}

// IsOpen reports whether the box has not been seen to end, so that After is Now.
func (f *Folder) IsOpen() bool { return f.open }

// An Entry is one path at three times: before a box ran, after it, and now. A node is
// nil if the path did not exist then.
type Entry struct {
	Path               string
	Before, After, Now *snapshot.Node
	// Git is the innermost git folder that holds the path, if any.
	Git *Entry
}

// Children yields the entries in a folder, by name.
func (s *Entry) Children() iter.Seq[*Entry] {
	git := s.Git
	if s.IsGit() {
		git = s
	}
	return func(yield func(*Entry) bool) {
		for name, nodes := range snapshot.Zip(s.Before, s.After, s.Now) {
			if !yield(&Entry{snapshot.Join(s.Path, name), nodes[0], nodes[1], nodes[2], git}) {
				return
			}
		}
	}
}

// IsGit reports whether the entry is a git folder, before or after.
func (s *Entry) IsGit() bool { return IsGit(s.Before) || IsGit(s.After) }

// IsGit reports whether a node is a git folder, by the same test that git uses.
func IsGit(n *snapshot.Node) bool {
	return n.Folder("objects") != nil && n.Folder("refs") != nil && n.Find("HEAD") != nil
}

// InGit is the entry's path relative to its git folder, or "".
func (s *Entry) InGit() string {
	if s.Git == nil {
		return ""
	}
	return strings.TrimPrefix(s.Path, s.Git.Path+"/")
}

// IsObject reports whether the entry is one of git's immutable files, or a folder of them, in a
// repository that existed before. Later commits may depend on it, so it is never removed.
func (s *Entry) IsObject() bool {
	name := s.InGit()
	first, _, _ := strings.Cut(name, "/")
	return (first == "objects" || first == "lfs" || strings.HasPrefix(path.Base(name), "sharedindex.") ||
		first == "reftable" && !strings.HasPrefix(name, "reftable/tables.list")) && !strings.HasSuffix(name, ".lock") && IsGit(s.Git.Before)
}

// Unknown reports whether the checkpoint lacks the entry's content. It is false if the
// box has replaced a skipped entry with one of another type.
func (s *Entry) Unknown() bool {
	if s.Before == nil {
		return s.After.IsSkipped()
	}
	return s.Before.Kept == snapshot.NotKept || s.Before.IsSkipped() && (s.After == nil || s.After.IsSkipped() || s.After.Type() == s.Before.Type())
}

// NeedsUndo reports whether an entry from [Folder.Changes] is a change that an undo reverts.
func (s *Entry) NeedsUndo() bool { return !s.Unknown() && (s.Before != nil || !s.IsObject()) }

// A Time chooses one of an entry's nodes.
type Time func(*Entry) *snapshot.Node

// The times of an entry.
var (
	Before Time = func(s *Entry) *snapshot.Node { return s.Before }
	After  Time = func(s *Entry) *snapshot.Node { return s.After }
	Now    Time = func(s *Entry) *snapshot.Node { return s.Now }
)

// Same reports whether an entry is the same at two times. It does not look into a folder.
func (f *Folder) Same(s *Entry, one, other Time) bool {
	if f.Store.Same(one(s), other(s)) {
		return true
	}
	// Nearly every git command rewrites the index.
	return s.Git != nil && path.Base(s.Path) == "index" && one(s).IsRegular() && other(s).IsRegular() &&
		gitstate.SameIndex(f.Store.FS(one(s.Git)), f.Store.FS(other(s.Git)), s.InGit())
}

// Changes yields the entries that differ between before and after, each folder before
// its content. It includes Unknown entries, but nothing below them.
func (f *Folder) Changes() iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var visit func(s *Entry) bool
		visit = func(s *Entry) bool {
			if snapshot.Identical(s.Before, s.After) {
				return true
			} else if !f.Same(s, Before, After) && !yield(s) {
				return false
			}
			if !s.Unknown() && (s.Before.IsDir() || s.After.IsDir()) {
				for child := range s.Children() {
					if !visit(child) {
						return false
					}
				}
			}
			return true
		}
		visit(&Entry{Path: ".", Before: f.Root.Before, After: f.Root.After})
	}
}
