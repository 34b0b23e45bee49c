package checkpoint

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// EndedAt takes a box that was not seen to end to have ended at this time.
func (f *Folder) EndedAt(t time.Time) {
	f.ended, f.arrivedLater = t, nil
	// A folder that is moved brings its files with the times that they had.
	var visit func(s *Spot)
	visit = func(s *Spot) {
		if !s.After.IsDir() || snapshot.Identical(s.Before, s.After) {
			return
		}
		if dir := filepath.Join(f.Path, s.Path); (!s.Before.IsDir() || s.Before.Inode != s.After.Inode) && files.ChangedSince(dir, t) {
			f.arrivedLater = append(f.arrivedLater, dir)
			return
		}
		for child := range s.Children() {
			visit(child)
		}
	}
	visit(&Spot{Path: ".", Before: f.Root.Before, After: f.Root.After})
}

// AfterEnd reports what came to its path after the box's end, and before that was noticed.
// Nothing tells that of a deletion.
func (f *Folder) AfterEnd(s *Spot) bool {
	return !f.ended.IsZero() && s.After != nil && (s.After.Changed > f.ended.UnixNano() ||
		slices.ContainsFunc(f.arrivedLater, func(dir string) bool { return files.Within(dir, filepath.Join(f.Path, s.Path)) }))
}

// ChangedSince reports whether one of an open checkpoint's changes may be more recent than a time.
func (f *Folder) ChangedSince(t time.Time) bool {
	for s := range f.Changes() {
		switch {
		case !s.IsWork():
		case s.After != nil && files.ChangedSince(filepath.Join(f.Path, s.Path), t):
			return true
		case s.After == nil && f.Root.After.Folder(path.Dir(s.Path)) != nil && files.ChangedSince(filepath.Join(f.Path, path.Dir(s.Path)), t):
			return true
		}
	}
	return false
}
