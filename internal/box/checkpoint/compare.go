package checkpoint

import (
	"iter"
	"path"
	"strings"
	"time"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/gitstate"
)

// A Folder is one folder's part of a checkpoint. Once that has ended, the root's Before and
// After have only what differs, the folders on the way to that, and some of git's files.
type Folder struct {
	Path  string
	Store *snapshot.Store
	Root  Spot

	shelf shelf
	// ended is set if the box ended before its last snapshot, and arrivedLater has the real folders that are newer.
	ended        time.Time
	arrivedLater []string
	// open says that Before and After are whole snapshots.
	open, changed bool
	// endangered has the paths of the objects, or of whole git folders, that git may now remove any day.
	endangered map[string]bool
}

// IsOpen reports whether the box has not been seen to end, so that After is Now.
func (f *Folder) IsOpen() bool { return f.open }

// A Spot is one path before a box ran, after that, and now. Each node is nil where there was nothing.
type Spot struct {
	Path               string
	Before, After, Now *snapshot.Node
	// Git is the innermost git folder that holds the path, if any.
	Git *Spot
}

// Children yields the spots in a folder, by name.
func (s *Spot) Children() iter.Seq[*Spot] {
	git := s.Git
	if s.IsGit() {
		git = s
	}
	return func(yield func(*Spot) bool) {
		for name, nodes := range snapshot.Zip(s.Before, s.After, s.Now) {
			if !yield(&Spot{snapshot.Join(s.Path, name), nodes[0], nodes[1], nodes[2], git}) {
				return
			}
		}
	}
}

// IsGit reports whether the spot is a git folder, before or after.
func (s *Spot) IsGit() bool { return IsGit(s.Before) || IsGit(s.After) }

// IsGit reports whether a node is a git folder, by the signs that git goes by.
func IsGit(n *snapshot.Node) bool {
	return n.Folder("objects") != nil && n.Folder("refs") != nil && n.Find("HEAD") != nil
}

// InGit is the spot's path from its git folder, or "".
func (s *Spot) InGit() string {
	if s.Git == nil {
		return ""
	}
	return strings.TrimPrefix(s.Path, s.Git.Path+"/")
}

// IsObject reports a file that git never changes, or a folder for such, in a repository that was
// there before. Whatever was made since may rest on it, so it is never removed.
func (s *Spot) IsObject() bool {
	name := s.InGit()
	first, _, _ := strings.Cut(name, "/")
	return (first == "objects" || first == "lfs" || strings.HasPrefix(path.Base(name), "sharedindex.") ||
		first == "reftable" && !strings.HasPrefix(name, "reftable/tables.list")) && !strings.HasSuffix(name, ".lock") && IsGit(s.Git.Before)
}

// Unknown reports a spot whose content the checkpoint does not have, unless the box has put
// something of another type there.
func (s *Spot) Unknown() bool {
	if s.Before == nil {
		return s.After.IsSkipped()
	}
	return s.Before.Kept == snapshot.NotKept || s.Before.IsSkipped() && (s.After == nil || s.After.IsSkipped() || s.After.Type() == s.Before.Type())
}

// IsWork reports whether one of a folder's Changes is anything to undo.
func (s *Spot) IsWork() bool { return !s.Unknown() && (s.Before != nil || !s.IsObject()) }

// A Time chooses one of a spot's nodes.
type Time func(*Spot) *snapshot.Node

// The times of a spot.
var (
	Before Time = func(s *Spot) *snapshot.Node { return s.Before }
	After  Time = func(s *Spot) *snapshot.Node { return s.After }
	Now    Time = func(s *Spot) *snapshot.Node { return s.Now }
)

// Same reports whether a spot is the same at two times. It does not look into a folder.
func (f *Folder) Same(s *Spot, one, other Time) bool {
	if f.Store.Same(one(s), other(s)) {
		return true
	}
	// Nearly every git command writes the index anew.
	return s.Git != nil && path.Base(s.Path) == "index" && one(s).IsRegular() && other(s).IsRegular() &&
		gitstate.SameIndex(f.Store.FS(one(s.Git)), f.Store.FS(other(s.Git)), s.InGit())
}

// Changes yields the spots that differ between before and after, a folder before what it holds.
// Those that are Unknown are among them, but nothing below those.
func (f *Folder) Changes() iter.Seq[*Spot] {
	return func(yield func(*Spot) bool) {
		var visit func(s *Spot) bool
		visit = func(s *Spot) bool {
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
		visit(&Spot{Path: ".", Before: f.Root.Before, After: f.Root.After})
	}
}
