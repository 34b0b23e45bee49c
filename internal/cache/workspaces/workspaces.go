// Package workspaces lists the data kept for each folder that a box has mounted, and
// removes the data of deleted folders. None of it can be recreated.
package workspaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/owner"
	"boxbuild/internal/box/work"
	"boxbuild/internal/cache"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/root"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// sizeTimeout bounds the wait for the engine, which can only measure all of its volumes at once.
const sizeTimeout = 3 * time.Second

// Workspaces are those of one state folder.
type Workspaces struct {
	State state.Store
	// Engine is nil if there is none. RemoveVolumes removes a workspace's on it.
	Engine        *engine.Client
	RemoveVolumes func(ctx context.Context, workspace string) error
	// Gone lists real folders under which the user has confirmed that anything missing was deleted.
	Gone   []string
	Notify func(string)
}

// kept is what one folder has.
type kept struct {
	volumes []string
	entries []*history.Entry
	// hasClones says that its record is still needed.
	hasClones bool
}

// hasVolumes is false for an engine on another machine, where a path names that machine's folder.
func (w Workspaces) hasVolumes() bool { return w.Engine != nil && !w.Engine.Remote() }

func (w Workspaces) find(ctx context.Context) (all map[string]*kept, entries []*history.Entry, err error) {
	all = map[string]*kept{}
	of := func(dir string) *kept {
		if all[dir] == nil {
			all[dir] = &kept{}
		}
		return all[dir]
	}
	paths, err := owner.Paths(w.State)
	if err != nil {
		return nil, nil, err
	}
	for _, dir := range paths {
		of(dir)
	}
	if entries, err = history.In(w.State).All(func(err error) { w.Notify(err.Error()) }); err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		for _, f := range e.Folders {
			of(f.Path).entries = append(of(f.Path).entries, e)
		}
	}
	boxes := &container.Engine{Client: w.Engine, State: w.State, OnWarn: w.Notify}
	for _, dir := range work.New(boxes).Repositories() {
		of(dir).hasClones = true
	}
	if !w.hasVolumes() {
		return all, entries, nil
	}
	volumes, err := boxes.StateVolumesByPath(ctx, paths)
	for dir, names := range volumes {
		if !work.IsOwner(dir) {
			of(dir).volumes = names
		}
	}
	return all, entries, err
}

func (w Workspaces) presence(dir string) owner.Presence {
	p := owner.PresenceOf(w.State, dir)
	if p != owner.Present && slices.ContainsFunc(w.Gone, func(gone string) bool { return files.Within(gone, dir) }) {
		return owner.Gone
	}
	return p
}

var notes = map[owner.Presence]string{
	owner.Gone:       "the folder is gone",
	owner.Away:       "missing, but its disk may not be mounted",
	owner.Unrecorded: "missing, but it may be another user's or machine's",
}

func itemOf(kind, dir string, p owner.Presence) cache.Item {
	return cache.Item{Kind: kind, Name: dir, Note: notes[p], Current: p != owner.Gone, Gone: p == owner.Gone}
}

// List returns the history, and the state and checkpoints of each folder. Only the items of folders that are
// gone are not current.
func (w Workspaces) List(ctx context.Context) (items []cache.Item, err error) {
	all, entries, err := w.find(ctx)
	if err != nil {
		return nil, err
	}
	store := history.In(w.State)
	if len(entries) > 0 {
		item := cache.Item{Kind: "history", Name: fmt.Sprintf("%s in %s", text.Count(len(entries), "record"), store.Dir()), Made: entries[len(entries)-1].Start, Current: true}
		for _, e := range entries {
			item.Bytes += store.Size(e.ID)
		}
		items = append(items, item)
	}
	sizes := w.volumeSizes(ctx, all)
	for _, dir := range slices.Sorted(maps.Keys(all)) {
		k, presence := all[dir], w.presence(dir)
		onlyARecord := len(k.volumes) == 0 && len(w.orphaned(k.entries)) == 0
		if len(k.volumes) == 0 && presence != owner.Gone || onlyARecord && !w.mayDrop(k) {
			continue
		}
		item := itemOf("state", dir, presence)
		item.Volumes = k.volumes
		for _, name := range k.volumes {
			item.Bytes += sizes[name]
		}
		if len(k.entries) > 0 {
			item.Made = k.entries[len(k.entries)-1].Start
		}
		item.Remove = func(ctx context.Context) error { return w.remove(ctx, dir, k) }
		items = append(items, item)
	}
	checkpoints, err := w.checkpoints()
	return append(items, checkpoints...), err
}

func (w Workspaces) volumeSizes(ctx context.Context, all map[string]*kept) map[string]int64 {
	sizes := map[string]int64{}
	if !slices.ContainsFunc(slices.Collect(maps.Values(all)), func(k *kept) bool { return len(k.volumes) > 0 }) {
		return sizes
	}
	ctx, cancel := context.WithTimeout(ctx, sizeTimeout)
	defer cancel()
	usage, _ := w.Engine.DiskUsage(ctx, client.DiskUsageOptions{Volumes: true, Verbose: true})
	for _, v := range usage.Volumes.Items {
		if v.UsageData != nil {
			sizes[v.Name] = max(0, v.UsageData.Size)
		}
	}
	return sizes
}

// orphaned returns the entries that belong to no folder which may come back.
func (w Workspaces) orphaned(entries []*history.Entry) []*history.Entry {
	gone := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(entries), func(e *history.Entry) bool {
		return slices.ContainsFunc(e.Folders, func(f history.Folder) bool {
			if _, known := gone[f.Path]; !known {
				gone[f.Path] = w.presence(f.Path) == owner.Gone
			}
			return !gone[f.Path]
		})
	})
}

// mayDrop reports whether a folder's record can be removed: it is needed only while data
// remains that a later project in the same folder must not inherit.
func (w Workspaces) mayDrop(k *kept) bool {
	return w.hasVolumes() && !k.hasClones && len(w.orphaned(k.entries)) == len(k.entries)
}

// Forget removes all that is kept for some real folders, which have been deleted.
func (w Workspaces) Forget(ctx context.Context, dirs ...string) error {
	w.Gone = dirs
	all, _, err := w.find(ctx)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		err = errors.Join(err, w.remove(ctx, dir, cmp.Or(all[dir], &kept{})))
	}
	return err
}

// checkGone checks again, because the user may have taken long to confirm.
func checkGone(dir string) error {
	if _, err := os.Stat(dir); !files.Absent(err) {
		return fault.Of(fault.ErrConflict, "the folder exists again")
	}
	return nil
}

// remove deletes the record last, so that it can be retried after a failure.
func (w Workspaces) remove(ctx context.Context, dir string, k *kept) error {
	if err := checkGone(dir); err != nil {
		return err
	}
	if w.hasVolumes() {
		if err := w.RemoveVolumes(ctx, dir); err != nil {
			return err
		}
	}
	drop := w.mayDrop(k)
	if err := w.removeHistory(ctx, dir, w.orphaned(k.entries)); err != nil || !drop {
		return err
	}
	if err := trust.Forget(w.State, filepath.Join(dir, root.FileName)); err != nil {
		return err
	}
	return owner.Drop(w.State, dir)
}
