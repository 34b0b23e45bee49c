package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const (
	// BudgetVariable overrides defaultBudget. The budget applies once to the copies of a
	// folder's current files, and once more to those of their earlier versions.
	BudgetVariable = "BOXBUILD_CHECKPOINT_SIZE"
	defaultBudget  = 2 * units.GiB

	day = 24 * time.Hour
	// MaxAge is how long a checkpoint lasts after its box has ended.
	MaxAge = 30 * day
	// maxOpenAge is for a box that was never seen to end.
	maxOpenAge = 180 * day
)

func budget() (int64, error) {
	given := os.Getenv(BudgetVariable)
	if given == "" {
		return defaultBudget, nil
	}
	size, err := units.RAMInBytes(given)
	if err != nil || size < units.MiB {
		return 0, fault.Invalid("%s=%.40q is not a size of 1m or more; write one such as 10g", BudgetVariable, given)
	}
	return size, nil
}

// Usage is the disk space that the checkpoints of one folder take.
type Usage struct {
	Folder string
	Bytes  int64
	// Used is when the last checkpoint was taken. Open means that some box with a checkpoint here has not ended.
	Used time.Time
	Open bool
}

// List returns the usage of each folder that has checkpoints.
func List(store state.Store) (all []Usage, err error) {
	stores, err := folderStoresIn(store)
	for _, s := range stores {
		usage := Usage{Folder: s.folder, Bytes: s.Size(), Used: s.used()}
		for _, part := range s.parts() {
			usage.Bytes, usage.Open = usage.Bytes+part.Size(), usage.Open || isOpen(part)
		}
		all = append(all, usage)
	}
	slices.SortFunc(all, func(a, b Usage) int { return strings.Compare(a.Folder, b.Folder) })
	return all, err
}

func folderStoresIn(store state.Store) (stores []folderStore, err error) {
	entries, err := os.ReadDir(dirOf(store))
	if files.Absent(err) {
		return nil, nil
	}
	for _, entry := range entries {
		if folder, err := files.Read(filepath.Join(dirOf(store), entry.Name(), labelName), format.MaxSize); err == nil {
			stores = append(stores, folderStoreOf(store, string(folder)))
		}
	}
	return stores, err
}

func (s folderStore) used() time.Time {
	if info, err := os.Stat(filepath.Join(s.dir, labelName)); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// parts returns the files of the folder's checkpoints, oldest first.
func (s folderStore) parts() []fs.FileInfo {
	parts := files.NewestFirst(filepath.Join(s.dir, "runs"))
	slices.Reverse(parts)
	return slices.DeleteFunc(parts, func(part fs.FileInfo) bool { return !isOpen(part) && !strings.HasSuffix(part.Name(), changesSuffix) })
}

func isOpen(part fs.FileInfo) bool { return strings.HasSuffix(part.Name(), beforeSuffix) }

func idOf(part fs.FileInfo) string { return strings.TrimSuffix(part.Name(), filepath.Ext(part.Name())) }

// sweep trims the stores that a snapshot has changed.
func (r *record) sweep(ctx context.Context) (err error) {
	for _, folder := range r.Folders {
		if os.Remove(folderStoreOf(r.state, folder).unswept()) == nil {
			err = errors.Join(err, Trim(ctx, r.state, folder))
		}
	}
	return err
}

// trimDaily trims every folder once a day, including those in which no box runs any more.
func trimDaily(ctx context.Context, store state.Store) {
	if !state.Due(filepath.Join(dirOf(store), "trimmed"), day) {
		return
	}
	// What fails here is tried again tomorrow, and 'cache prune' reports it.
	stores, _ := folderStoresIn(store)
	for _, s := range stores {
		_ = Trim(ctx, store, s.folder)
	}
	ids, _ := state.List(dirOf(store), ".json")
	for _, id := range ids {
		if info, err := os.Stat(filepath.Join(dirOf(store), id+".json")); err == nil && time.Since(info.ModTime()) > day {
			dropIfEmpty(store, id)
		}
	}
}

// dropIfEmpty removes the record of a checkpoint that has no part left in any folder's store.
func dropIfEmpty(store state.Store, id string) {
	r, err := readRecord(store, id)
	if err == nil && !slices.ContainsFunc(r.Folders, func(folder string) bool {
		s := folderStoreOf(store, folder)
		_, beforeErr := os.Lstat(s.before(id))
		_, changesErr := os.Lstat(s.changes(id))
		return !files.Absent(beforeErr) || !files.Absent(changesErr)
	}) {
		r.drop()
	}
}

// Trim deletes those parts of a folder's checkpoints that are too old or exceed the budget.
func Trim(ctx context.Context, store state.Store, folder string) error {
	s := folderStoreOf(store, folder)
	budget, err := budget()
	if err != nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	parts := slices.DeleteFunc(s.parts(), func(part fs.FileInfo) bool {
		return expired(store, part) && os.Remove(filepath.Join(s.dir, "runs", part.Name())) == nil
	})
	if len(parts) == 0 && time.Since(s.used()) > MaxAge {
		return os.RemoveAll(s.dir)
	}
	return s.Sweep(s.claims(parts), budget)
}

func expired(store state.Store, part fs.FileInfo) bool {
	if !isOpen(part) {
		return time.Since(part.ModTime()) > MaxAge
	}
	// The part is a link to a snapshot that may be much older than its box.
	info, err := os.Stat((&record{state: store, id: idOf(part)}).file())
	return files.Absent(err) || err == nil && time.Since(info.ModTime()) > maxOpenAge
}

// claims marks as required the initial content of the last box that changed anything, and of every running box.
func (s folderStore) claims(parts []fs.FileInfo) iter.Seq2[snapshot.Claim, error] {
	var last fs.FileInfo
	for _, part := range parts {
		if !isOpen(part) {
			last = part
		}
	}
	return func(yield func(snapshot.Claim, error) bool) {
		for _, part := range parts {
			var before, after *snapshot.Node
			var err error
			if isOpen(part) {
				before, err = snapshot.Load(s.before(idOf(part)))
			} else {
				before, after, err = s.loadChanges(idOf(part))
			}
			if errors.Is(err, snapshot.ErrDamaged) || files.Absent(err) {
				continue
			}
			if !yield(snapshot.Claim{Root: before, Required: isOpen(part) || part == last}, err) ||
				after != nil && !yield(snapshot.Claim{Root: after, CopiesOnly: true}, nil) {
				return
			}
		}
	}
}

// Remove drops all of a folder's checkpoints, unless a box has not ended.
func Remove(ctx context.Context, store state.Store, folder string) error {
	s := folderStoreOf(store, folder)
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	parts := s.parts()
	if slices.ContainsFunc(parts, isOpen) {
		return fault.Of(fault.ErrConflict, "a box has not ended in %s; end it first", folder)
	}
	err = os.RemoveAll(s.dir)
	for _, part := range parts {
		dropIfEmpty(store, idOf(part))
	}
	return err
}
