package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// An Edit is a change that boxbuild has made to a file on the user's behalf.
type Edit struct {
	// Path has no symlinks.
	Path string
	// Old is nil if the file is new.
	Old, New []byte
}

// Include puts edits into the checkpoints of the boxes that have not ended, as if they had been made before
// those started. An undo then keeps them. A file that a box has also changed still counts as the box's.
func Include(ctx context.Context, store state.Store, edits []Edit, warn func(string)) error {
	stores, err := folderStoresIn(store)
	for _, s := range stores {
		inside := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return !files.Within(s.folder, e.Path) })
		if len(inside) == 0 {
			continue
		}
		for _, part := range s.parts() {
			if isOpen(part) {
				err = errors.Join(err, s.include(ctx, store, idOf(part), inside, warn))
			}
		}
	}
	return err
}

func (s folderStore) include(ctx context.Context, store state.Store, id string, edits []Edit, warn func(string)) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r, recordErr := readRecord(store, id)
	before, err := snapshot.Load(s.before(id))
	if err := errors.Join(recordErr, err); files.Absent(err) {
		return nil // The box has ended meanwhile.
	} else if err != nil {
		return err
	}
	r.Wanted = func(path string, isFolder bool) bool {
		return isFolder || slices.ContainsFunc(edits, func(e Edit) bool { return e.Path == path })
	}
	now, _, err := r.take(ctx, s, false, warn)
	if err != nil {
		return err
	}
	for _, e := range edits {
		name, _ := filepath.Rel(s.folder, e.Path) // Both are absolute.
		old, edited := before.Find(name), now.Find(name)
		if s.holds(old, e.Old) && s.holds(edited, e.New) && (old == nil || old.Mode == edited.Mode) {
			before = withFile(before, strings.Split(name, "/"), edited)
		}
	}
	return snapshot.Save(s.before(id), before)
}

// holds reports whether a file has this content. A missing file has none.
func (s folderStore) holds(file *snapshot.Node, content []byte) bool {
	if file == nil {
		return content == nil
	}
	kept, err := s.Read(file, int64(len(content)))
	return err == nil && bytes.Equal(kept, content)
}

// withFile returns a copy of folder that has file at a path, unless a folder on the way is missing.
func withFile(folder *snapshot.Node, path []string, file *snapshot.Node) *snapshot.Node {
	child := file
	if len(path) > 1 {
		inner := folder.Folder(path[0])
		if inner == nil {
			return folder
		}
		child = withFile(inner, path[1:], file)
	}
	children := slices.DeleteFunc(folder.Children(), func(n *snapshot.Node) bool { return n.Name == path[0] })
	at, _ := slices.BinarySearchFunc(children, path[0], func(n *snapshot.Node, name string) int { return strings.Compare(n.Name, name) })
	return folder.With(slices.Insert(children, at, child))
}
