package gitguard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const lockTimeout = time.Minute

var format = state.Format{Version: 1, MaxSize: 1 << 30}

// record is the guard of one box, as other processes see it. It outlives a
// killed process, so that the next run can clean up and report for it.
type record struct {
	Version  int            `json:"version"`
	ID       string         `json:"id"`
	Detached bool           `json:"detached,omitempty"`
	Lease    string         `json:"lease,omitempty"`
	Folders  mounts.Folders `json:"-"`
	// Begun is in seconds since 1970, as git's logs count.
	Begun int64 `json:"begun,omitempty"`
	// Stored is Folders, as the record's format spells them.
	Stored []storedFolder `json:"folders"`
	Before snapshot       `json:"before"`
	// Held lists the host's paths that are mount points in the box.
	Held map[string]hold `json:"held"`
	// Missed lists the paths that could not be made mount points.
	Missed []string `json:"missed,omitempty"`
	// Placeholders are the paths that this guard must remove.
	Placeholders []string `json:"placeholders"`

	running bool
}

type storedFolder struct {
	Host     string `json:"host"`
	Box      string `json:"box"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

type hold struct {
	files.Identity
	ReadOnly bool `json:"readOnly,omitempty"`
	// Copied means that the box reads a copy instead of the file.
	Copied bool `json:"copied,omitempty"`
}

// isMounted reports whether a path is still a mount point in the box. It stops being
// one when the host replaces the file, as `git config` does.
func (r *record) isMounted(path string) bool {
	h, ok := r.Held[path]
	info, err := os.Lstat(path)
	return ok && err == nil && files.IdentityOf(path, info) == h.Identity
}

// exposes reports whether the box could replace a path.
func (r *record) exposes(path string) bool {
	f, ok := r.Folders.Find(path)
	if !ok || f.ReadOnly || path == f.Source || r.isMounted(path) {
		return false
	}
	for dir := filepath.Dir(path); files.Within(f.Source, dir) && dir != f.Source; dir = filepath.Dir(dir) {
		if r.Held[dir].ReadOnly && r.isMounted(dir) {
			return false
		}
	}
	return true
}

// lostMounts lists the files that lost their protection while the box ran.
func (r *record) lostMounts() []Change {
	var changes []Change
	for _, path := range slices.Sorted(maps.Keys(r.Held)) {
		if r.Held[path].ReadOnly && !r.isMounted(path) && files.Exists(path) {
			changes = append(changes, Change{Path: path, How: "unguarded", What: "the host replaced it, and from then on the box could write it"})
		}
	}
	return changes
}

// mayExist reports whether a run's container may still be there, even if its process is not.
func (r *record) mayExist() bool { return state.BoxMayExist(r.Lease) }

// store is the folder of the records.
type store struct {
	state state.Store
	dir   string
	walks listing.Source
}

func (s store) file(id string) string { return filepath.Join(s.dir, id+".json") }

// private returns the path of the file that the box sees at target instead of the host's.
func (s store) private(id, target string) string {
	return filepath.Join(s.dir, id+".files", fmt.Sprintf("%.8x", sha256.Sum256([]byte(target))))
}

func (s store) view(id string) string { return filepath.Join(s.dir, id+".files", "view") }

// locked runs do under a lock that the guards of all processes share.
func (s store) locked(do func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := state.Lock{Path: filepath.Join(s.dir, "lock"), KeepFile: true}
	unlock, err := lock.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another boxbuild has held %s for a minute; resume or end it", lock.Path)
	} else if err != nil {
		return err
	}
	defer unlock()
	return do()
}

func (s store) load(id string) (*record, error) {
	var r record
	if err := format.Read(s.file(id), &r, &r.Version); err != nil {
		return nil, err
	} else if r.ID != id {
		return nil, format.Damaged(s.file(id))
	}
	for _, f := range r.Stored {
		r.Folders = append(r.Folders, mounts.Mount{Source: f.Host, Target: f.Box, ReadOnly: f.ReadOnly})
	}
	return &r, nil
}

func (s store) records() ([]*record, error) {
	ids, err := state.List(s.dir, ".json")
	var all []*record
	for _, id := range ids {
		// A damaged one is left for its own End to report.
		if r, err := s.load(id); err == nil {
			r.running = r.Detached || r.mayExist() || s.state.Alive(id)
			all = append(all, r)
		}
	}
	return all, err
}

// save needs the store's lock.
func (s store) save(r *record) error {
	r.Stored = nil
	for _, f := range r.Folders {
		r.Stored = append(r.Stored, storedFolder{f.Source, f.Target, f.ReadOnly})
	}
	if r.Detached {
		// A sandbox survives a power cut, and so must its record.
		return format.Write(s.file(r.ID), r)
	}
	return format.WriteUnsynced(s.file(r.ID), r)
}

// remove ignores errors: a later run deals with a record that stays.
func (s store) remove(id string) {
	s.removeFiles(id)
	_ = os.Remove(s.file(id))
}

func (s store) removeFiles(id string) { _ = os.RemoveAll(filepath.Join(s.dir, id+".files")) }
