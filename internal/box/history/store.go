package history

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

const (
	version   = 1
	maxRecord = 16 << 20
	idBytes   = 4
	// lockPatience keeps a stopped process from holding up every other.
	lockPatience = 5 * time.Second
)

var errNewer = errors.New("was written by a newer boxbuild; upgrade this one")

// A Store is the history in one state folder. Any number of processes may use it at once.
type Store struct{ state string }

// In returns the history of a state folder, which need not exist.
func In(state string) Store { return Store{state} }

// Dir is the folder of the records.
func (s Store) Dir() string { return filepath.Join(s.state, "history-v1") }

func (s Store) file(id string) string { return filepath.Join(s.Dir(), id+".json") }

// Add records a new entry, and gives it its ID, its User and, if it has none, its Start.
// One with a Box becomes that box's [Store.Current].
func (s Store) Add(e *Entry) error {
	e.Version, e.User = version, hostUser()
	if e.Start.IsZero() {
		e.Start = time.Now()
	}
	if err := os.MkdirAll(s.boxesDir(), 0o700); err != nil {
		return fault.Records(err)
	}
	for {
		var id [idBytes]byte
		_, _ = rand.Read(id[:]) // never fails
		e.ID = hex.EncodeToString(id[:])
		err := s.write(e, os.Link)
		if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
			// The file system has no hard links.
			err = s.write(e, os.Rename)
		}
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err == nil && e.Box != "" {
			if err = s.setCurrent(e.Box, e.ID); err != nil {
				_ = os.Remove(s.file(e.ID))
			}
		}
		return fault.Records(err)
	}
}

// write puts a whole record in place. Unlike files.Write it does not wait for the
// disk, which would cost each run more than all the rest of its history.
func (s Store) write(e *Entry, place func(from, to string) error) error {
	stored := *e
	stored.Status, stored.Start, stored.End = "", e.Start.UTC(), e.End.UTC()
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	draft := filepath.Join(s.Dir(), "."+e.ID+".new")
	defer func() { _ = os.Remove(draft) }()
	// One that a kill left may still be linked to the record.
	_ = os.Remove(draft)
	if err := os.WriteFile(draft, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return place(draft, s.file(e.ID))
}

func (s Store) read(id string) (*Entry, error) {
	data, err := files.Read(s.file(id), maxRecord)
	if files.Absent(err) {
		return nil, noEntry(id)
	} else if err != nil {
		return nil, err
	}
	var e Entry
	switch err := json.Unmarshal(data, &e); {
	case e.Version > version:
		return nil, fmt.Errorf("%s %w", s.file(id), errNewer)
	case err != nil || e.Version < 1 || e.ID != id || e.Box != "" && !filepath.IsLocal(e.Box):
		return nil, fmt.Errorf("%s, an entry of the history, is damaged; restore it or delete it", s.file(id))
	}
	switch {
	case !e.End.IsZero():
		e.Status = Ended
	case e.Box == "" || e.Watched && !s.held(e.Box):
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
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	unlock, err := files.Lock(ctx, s.file(id)+".lock", true)
	if err != nil {
		return fault.Records(err)
	}
	defer unlock()
	e, err := s.read(id)
	if err != nil {
		return err
	}
	change(e)
	return fault.Records(s.write(e, os.Rename))
}

// Size is that of an entry's record, in bytes.
func (s Store) Size(id string) int64 {
	if info, err := os.Stat(s.file(id)); err == nil {
		return info.Size()
	}
	return 0
}

// Remove deletes an entry.
func (s Store) Remove(id string) error {
	if err := os.Remove(s.file(id)); !files.Absent(err) {
		return fault.Records(err)
	}
	return nil
}
