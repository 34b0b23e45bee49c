package checkpoint

import (
	"path"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// An ending tells a box's changes from later ones, if the box ended before its last snapshot.
// Its paths are real, and need not be valid UTF-8.
type ending struct {
	Ended time.Time `json:"ended,omitzero"`
	// ArrivedLater has the folders that appeared after the end.
	ArrivedLater [][]byte `json:"arrivedLater,omitempty"`
	// ChangedLater has the folders that have lost an entry, and were changed after an end that nobody saw.
	ChangedLater [][]byte `json:"changedLater,omitempty"`
}

// maxChangedLater limits the size of a record. With more such folders, every deletion may be a later one.
const maxChangedLater = 1000

// EndedAt sets the end time of a box that ended before its last snapshot. seen means that this was just now.
func (f *Folder) EndedAt(t time.Time, seen bool) {
	f.ending = ending{Ended: t}
	var visit func(s *Entry)
	visit = func(s *Entry) {
		if !s.After.IsDir() || snapshot.Identical(s.Before, s.After) {
			return
		}
		dir := filepath.Join(f.Path, s.Path)
		changed, lostEntry := files.ChangedSince(dir, t), false
		// The files in a moved folder keep their old timestamps.
		if changed && (!s.Before.IsDir() || s.Before.Inode != s.After.Inode) {
			f.ending.ArrivedLater = append(f.ending.ArrivedLater, []byte(dir))
			return
		}
		for child := range s.Children() {
			lostEntry = lostEntry || child.Before != nil && child.After == nil
			visit(child)
		}
		if changed && lostEntry && !seen && len(f.ending.ChangedLater) <= maxChangedLater {
			f.ending.ChangedLater = append(f.ending.ChangedLater, []byte(dir))
		}
	}
	visit(&Entry{Path: ".", Before: f.Root.Before, After: f.Root.After})
}

// AfterEnd reports whether an entry was written after the box ended, but before its end was noticed.
func (f *Folder) AfterEnd(s *Entry) bool {
	return !f.ending.Ended.IsZero() && s.After != nil && (s.After.Changed > f.ending.Ended.UnixNano() || f.arrivedLater(s))
}

func (f *Folder) arrivedLater(s *Entry) bool {
	return slices.ContainsFunc(f.ending.ArrivedLater, func(dir []byte) bool { return files.Within(string(dir), filepath.Join(f.Path, s.Path)) })
}

// MaybeDeletedAfterEnd is AfterEnd for a deletion, which leaves no time of its own. It is
// known to be the box's only if the folder that lost the entry has not changed since the end.
func (f *Folder) MaybeDeletedAfterEnd(s *Entry) bool {
	if f.ending.Ended.IsZero() || s.After != nil {
		return false
	}
	dir := path.Dir(s.Path)
	for dir != "." && f.Root.After.Folder(dir) == nil {
		dir = path.Dir(dir)
	}
	dir = filepath.Join(f.Path, dir)
	return f.arrivedLater(s) || len(f.ending.ChangedLater) > maxChangedLater ||
		slices.ContainsFunc(f.ending.ChangedLater, func(changed []byte) bool { return string(changed) == dir })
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
