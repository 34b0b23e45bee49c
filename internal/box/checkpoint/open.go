package checkpoint

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// A Checkpoint is a stored checkpoint that has been loaded.
type Checkpoint struct {
	Scope Scope
	// Folders leaves out those in which nothing changed, once the box has ended.
	Folders []*Folder

	record *record
	warn   func(string)
}

// ErrNone is the error for a checkpoint that was never taken, found no change, or has expired.
var ErrNone = errors.New("no checkpoint")

// Open loads a checkpoint. For a box that has not ended, it takes a snapshot to use as the end state.
func Open(ctx context.Context, store state.Store, id string, warn func(string)) (*Checkpoint, error) {
	r, err := readRecord(store, id)
	if files.Absent(err) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	c, err := r.open(ctx, warn)
	if err == nil && len(c.Folders) == 0 {
		return nil, ErrNone
	}
	return c, err
}

func (r *record) open(ctx context.Context, warn func(string)) (*Checkpoint, error) {
	c := &Checkpoint{Scope: r.Scope, record: r, warn: warn}
	for _, folder := range r.Folders {
		s := folderStoreOf(r.state, folder)
		f := &Folder{Path: folder, Store: s.Store, Root: Entry{Path: "."}, disk: s, ending: r.ending}
		// A concurrent End removes this file only after it has written the changes.
		before, err := snapshot.Load(s.before(r.id))
		var changesErr error
		if f.Root.Before, f.Root.After, changesErr = s.loadChanges(r.id); !files.Absent(changesErr) {
			err = changesErr
		} else if files.Absent(err) {
			continue
		} else if err == nil {
			err = c.snapshotNow(ctx, f)
			f.open, f.Root.Before, f.Root.After = true, before, f.Root.Now
		}
		if err != nil {
			return nil, err
		}
		c.Folders = append(c.Folders, f)
	}
	return c, nil
}

// SnapshotNow fills in each folder's Now, and narrows the Scope to what an undo may touch.
func (c *Checkpoint) SnapshotNow(ctx context.Context) error {
	changed := sync.OnceValue(c.changedPaths)
	c.Scope.Partial, c.Scope.Wanted = true, func(path string, isFolder bool) bool {
		if isFolder && slices.ContainsFunc(c.Folders, func(f *Folder) bool { return f.hasFolder(path) }) {
			return true
		}
		_, wanted := changed()[path]
		for dir := filepath.Dir(path); !wanted && dir != "/"; dir = filepath.Dir(dir) {
			wanted = changed()[dir]
		}
		return wanted
	}
	c.record.Scope = c.Scope
	for _, f := range c.Folders {
		if f.Root.Now == nil {
			if err := c.snapshotNow(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasFolder reports whether the checkpoint has a folder at a real path, before or after.
func (f *Folder) hasFolder(path string) bool {
	name, inside := strings.CutPrefix(path, f.Path+"/")
	return inside && (f.Root.Before.Folder(name) != nil || f.Root.After.Folder(name) != nil)
}

// changedPaths maps each real path that the box changed to whether everything below it counts too.
func (c *Checkpoint) changedPaths() map[string]bool {
	changed := map[string]bool{}
	for _, f := range c.Folders {
		for s := range f.Changes() {
			if s.Git != nil {
				changed[filepath.Join(f.Path, s.Git.Path)] = true
			} else {
				changed[filepath.Join(f.Path, s.Path)] = s.Before != nil && !s.Before.IsDir()
			}
		}
	}
	return changed
}

func (c *Checkpoint) snapshotNow(ctx context.Context, f *Folder) error {
	unlock, err := f.disk.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	f.Root.Now, _, err = c.record.take(ctx, f.disk, false, c.warn)
	return err
}
