package history

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const (
	idBytes = 4
	// lockTimeout keeps a suspended process from blocking all others.
	lockTimeout = 5 * time.Second
)

var format = state.Format{Version: 1, MaxSize: 16 << 20, Repair: "restore it, or delete it to drop that entry from the history"}

// A Store is the history in one state folder. Any number of processes may use it at once.
type Store struct{ state state.Store }

// In returns the history of a state folder, which need not exist.
func In(store state.Store) Store { return Store{store} }

// Dir is the folder of the records.
func (s Store) Dir() string { return s.state.Path(state.History) }

// File returns the path of an entry's file.
func (s Store) File(id string) string { return filepath.Join(s.Dir(), id+".json") }

// Add records a new entry, and gives it its ID, its User and, if it has none, its Start.
// One with a Box becomes that box's [Store.Current].
func (s Store) Add(e *Entry) error {
	e.Version, e.User = format.Version, hostUser()
	if e.Start.IsZero() {
		e.Start = time.Now()
	}
	if err := os.MkdirAll(s.boxesDir(), 0o700); err != nil {
		return state.Unwritable(err)
	}
	for {
		var id [idBytes]byte
		_, _ = rand.Read(id[:]) // never fails
		e.ID = hex.EncodeToString(id[:])
		err := format.Create(s.File(e.ID), stored(*e))
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err == nil && e.Box != "" {
			if err = s.setCurrent(e.Box, e.ID); err != nil {
				_ = os.Remove(s.File(e.ID))
			}
		}
		return state.Unwritable(err)
	}
}

// stored returns an entry as its record has it.
func stored(e Entry) Entry {
	e.Status, e.Start, e.End = "", e.Start.UTC(), e.End.UTC()
	return e
}

func (s Store) read(id string) (*Entry, error) {
	var e Entry
	err := format.Read(s.File(id), &e, &e.Version)
	if backup := (Entry{}); errors.Is(err, state.ErrDamaged) && format.Read(s.backup(id), &backup, &backup.Version) == nil {
		e, err = backup, nil
		e.Error = lostUpdates
	}
	switch {
	case files.Absent(err):
		return nil, noEntry(id)
	case err != nil:
		return nil, err
	case e.ID != id || e.Box != "" && !filepath.IsLocal(e.Box):
		return nil, format.Damaged(s.File(id))
	}
	switch {
	case !e.End.IsZero():
		e.Status = Ended
	case e.Box == "" || e.Watched && !s.state.Alive(e.Box):
		e.Status = Interrupted
	default:
		e.Status = Running
	}
	return &e, nil
}

func noEntry(id string) error {
	return fault.Of(fault.ErrNotFound, "the history has no entry %.40q; 'boxbuild history --all' lists those that it has", id)
}

// Update changes an entry. Other updates wait meanwhile, so change must be quick.
func (s Store) Update(id string, change func(*Entry)) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	unlock, err := state.Lock{Path: s.File(id) + ".lock"}.Wait(ctx)
	if err != nil {
		return state.Unwritable(err)
	}
	defer unlock()
	e, err := s.read(id)
	if err != nil {
		return err
	}
	change(e)
	return format.WriteUnsynced(s.File(id), stored(*e))
}

// Size is that of an entry's record, in bytes.
func (s Store) Size(id string) int64 {
	if info, err := os.Stat(s.File(id)); err == nil {
		return info.Size()
	}
	return 0
}

// Remove deletes an entry.
func (s Store) Remove(id string) error {
	s.DropBackup(id)
	return state.Remove(s.File(id))
}
