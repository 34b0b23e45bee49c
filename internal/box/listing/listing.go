// Package listing finds files by name in a large tree, quickly enough to do so at
// each start of a box and again while it runs.
package listing

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"iter"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const (
	// worthSaving is how many entries must have been listed anew before saving them
	// costs less than listing them again. Opening a folder counts as folderCost entries.
	worthSaving = 2000
	folderCost  = 10
	maxAge      = 30 * 24 * time.Hour
)

// A Marker reports whether a name is worth a closer look, and how to record it.
type Marker func(name string) (string, bool)

// A Folder has marked entries, or could not be listed.
type Folder struct {
	Path       string
	Marks      []string
	Unreadable bool
}

// A Tree is a real folder, with what its last walk found. That is only a shortcut,
// so a failure to read or save a walk is ignored.
type Tree struct {
	root, file string
	mark       Marker
	source     Source
	last       *listing
	complete   bool
}

// Walk returns a folder before those in it. It stops after [MaxFolders].
func (t *Tree) Walk() (found []Folder, complete bool) {
	first := t.last == nil
	if first && t.source.common != nil {
		common := t.source.commonWalk(t.root)
		t.last, t.complete = common.last.narrowed(t.mark), common.complete
		return t.last.collect(t.root, nil), t.complete
	} else if first {
		t.last = load(t.file)
	}
	top, w := walk(t.root, t.mark, t.last)
	t.last, t.complete = top, w.visited.Load() <= MaxFolders
	if first && t.complete && w.listed.Load() >= worthSaving {
		save(t.file, top)
	}
	return top.collect(t.root, nil), t.complete
}

// Folders yields the folders of the last walk, outermost first, except those for which skip is true.
func (t *Tree) Folders(skip func(name string) bool) iter.Seq[string] {
	type entry struct {
		path string
		*listing
	}
	return func(yield func(string) bool) {
		for queue := []entry{{t.root, cmp.Or(t.last, &listing{})}}; len(queue) > 0 && yield(queue[0].path); queue = queue[1:] {
			for _, sub := range queue[0].Subfolders {
				if !skip(sub.Name) {
					queue = append(queue, entry{queue[0].path + "/" + sub.Name, sub})
				}
			}
		}
	}
}

// Named yields the folders of the last walk whose names are wanted. It does not enter those for which skip is true.
func (t *Tree) Named(wanted, skip func(name string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		var visit func(dir string, l *listing) bool
		visit = func(dir string, l *listing) bool {
			for _, sub := range l.Subfolders {
				if wanted(sub.Name) && !yield(dir+"/"+sub.Name) || len(sub.Subfolders) > 0 && !skip(sub.Name) && !visit(dir+"/"+sub.Name, sub) {
					return false
				}
			}
			return true
		}
		visit(t.root, cmp.Or(t.last, &listing{}))
	}
}

// Foreign reports a folder that is another user's, such as a database's, and inaccessible to this user.
func Foreign(dir string) bool {
	var st unix.Stat_t
	return unix.Lstat(dir, &st) == nil && int(st.Uid) != os.Geteuid() && unix.Access(dir, unix.X_OK) != nil
}

func load(file string) *listing {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	var top listing
	if gob.NewDecoder(bufio.NewReader(f)).Decode(&top) != nil {
		return nil
	}
	return &top
}

func save(file string, top *listing) {
	dir := filepath.Dir(file)
	for _, other := range files.NewestFirst(dir) {
		if time.Since(other.ModTime()) > maxAge {
			_ = os.Remove(filepath.Join(dir, other.Name()))
		}
	}
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(top) == nil {
		_ = state.WriteFile(file, data.Bytes())
	}
}
