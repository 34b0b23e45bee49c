package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// A box that may be running has a file here. It holds the ID of the box's current entry, and
// the processes that watch the box share a lock on it, which the kernel frees whatever ends them.
func (s Store) boxesDir() string { return filepath.Join(s.Dir(), "boxes") }

func (s Store) boxFile(box string) string { return filepath.Join(s.boxesDir(), box) }

// setCurrent writes in place, since a new file would not have the lock.
func (s Store) setCurrent(box, id string) error {
	f, err := os.OpenFile(s.boxFile(box), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(id)
	return errors.Join(err, f.Close())
}

// CurrentID returns the ID of a box's latest entry, or "" after [Store.Release].
func (s Store) CurrentID(box string) string {
	id, _ := files.Read(s.boxFile(box), 2*idBytes)
	if !isID(string(id)) {
		return ""
	}
	return string(id)
}

// Current returns the entry of a box that has not ended, or nil.
func (s Store) Current(box string) (*Entry, error) {
	id := s.CurrentID(box)
	if id == "" {
		return nil, nil
	}
	e, err := s.read(id)
	if errors.Is(err, fault.ErrNotFound) || err == nil && e.Status == Ended {
		return nil, nil
	}
	return e, err
}

// Knows reports whether a box has had an entry or a [Store.Hold] since its last [Store.Release].
func (s Store) Knows(box string) bool {
	_, err := os.Stat(s.boxFile(box))
	return err == nil
}

// Unwatched returns the boxes whose names start with prefix, and that no process holds.
func (s Store) Unwatched(prefix string) (boxes []string) {
	found, _ := os.ReadDir(s.boxesDir())
	for _, file := range found {
		if box := file.Name(); strings.HasPrefix(box, prefix) && filepath.Ext(box) == "" && !s.held(box) {
			boxes = append(boxes, box)
		}
	}
	return boxes
}

// Hold tells readers that this process watches a box, until release or its own end.
func (s Store) Hold(box string) (release func(), err error) {
	if err := os.MkdirAll(s.boxesDir(), 0o700); err != nil {
		return nil, state.Unwritable(err)
	}
	lock := flock.New(s.boxFile(box))
	if err := lock.RLock(); err != nil {
		return nil, state.Unwritable(err)
	}
	return func() { _ = lock.Close() }, nil
}

func (s Store) held(box string) bool {
	lock := flock.New(s.boxFile(box), flock.SetFlag(os.O_RDWR))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryLock()
	return err == nil && !free
}

// Release forgets a box that has ended.
func (s Store) Release(box string) { _ = os.Remove(s.boxFile(box)) }

// LockBox makes the processes that could each end a box's entry take turns.
func (s Store) LockBox(ctx context.Context, box string) (unlock func(), err error) {
	unlock, err = state.Lock{Path: s.boxFile(box) + ".lock"}.Wait(ctx)
	return unlock, state.Unwritable(err)
}
