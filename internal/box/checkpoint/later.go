package checkpoint

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// EndedAt sets the end time of a box whose end was not observed.
func (f *Folder) EndedAt(t time.Time) {
	f.ended, f.arrivedLater = t, nil
	// The files in a moved folder keep their old timestamps.
	var visit func(s *Entry)
	visit = func(s *Entry) {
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
	visit(&Entry{Path: ".", Before: f.Root.Before, After: f.Root.After})
}

// AfterEnd reports whether an entry was written after the box ended, but before its end
// was noticed. That cannot be known for a deletion.
func (f *Folder) AfterEnd(s *Entry) bool {
	return !f.ended.IsZero() && s.After != nil && (s.After.Changed > f.ended.UnixNano() ||
		slices.ContainsFunc(f.arrivedLater, func(dir string) bool { return files.Within(dir, filepath.Join(f.Path, s.Path)) }))
}

// ChangedSince reports whether one of an open checkpoint's changes may be more recent than a time.
func (f *Folder) ChangedSince(t time.Time) bool {
	for s := range f.Changes() {
		switch {
		case !s.NeedsUndo():
		case s.After != nil && files.ChangedSince(filepath.Join(f.Path, s.Path), t):
			return true
		case s.After == nil && f.Root.After.Folder(path.Dir(s.Path)) != nil && files.ChangedSince(filepath.Join(f.Path, path.Dir(s.Path)), t):
			return true
		}
	}
	return false
}
