package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// A box that may be running has a file here, with the ID of its current entry.
func (s Store) boxesDir() string { return filepath.Join(s.Dir(), "boxes") }

func (s Store) boxFile(box string) string { return filepath.Join(s.boxesDir(), box) }

// setCurrent overwrites the last ID without truncating, so that a reader never finds the file empty.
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

// Knows reports whether a box has had an entry since its last [Store.Release].
func (s Store) Knows(box string) bool {
	_, err := os.Stat(s.boxFile(box))
	return err == nil
}

// Reap calls end for each box whose name starts with prefix, and which has neither a live
// owner nor a container that may exist. No other process reaps that box meanwhile.
func (s Store) Reap(prefix string, end func(box string)) {
	boxes, _ := state.List(s.boxesDir(), "")
	for _, box := range boxes {
		if strings.HasPrefix(box, prefix) && filepath.Ext(box) == "" {
			s.state.Reap(box, func() { end(box) })
		}
	}
}

// Release forgets a box that has ended.
func (s Store) Release(box string) { _ = os.Remove(s.boxFile(box)) }

// LockBox excludes the other processes that could end a box's entry.
func (s Store) LockBox(ctx context.Context, box string) (unlock func(), err error) {
	return state.Lock{Path: s.boxFile(box) + ".lock"}.Wait(ctx)
}
