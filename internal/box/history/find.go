package history

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

func isID(s string) bool { return len(s) == 2*idBytes && strings.Trim(s, "0123456789abcdef") == "" }

func (s Store) ids() ([]string, error) {
	names, err := state.List(s.Dir(), ".json")
	return slices.DeleteFunc(names, func(name string) bool { return !isID(name) }), err
}

// Find returns the entry whose ID starts with prefix. With none, the error matches
// [fault.ErrNotFound], and with several, [fault.ErrInvalid].
func (s Store) Find(prefix string) (*Entry, error) {
	prefix = strings.ToLower(prefix)
	if isID(prefix) {
		return s.read(prefix)
	}
	ids, err := s.ids()
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) })
	switch {
	case prefix == "" || len(ids) == 0:
		return nil, noEntry(prefix)
	case len(ids) > 1:
		return nil, fault.Invalid("several entries start with %s: %s; give more of the ID", prefix, text.Some(ids))
	}
	return s.read(ids[0])
}

// An UnreadableError is for an entry of which only the ID is known.
type UnreadableError struct {
	Entry Entry
	Err   error
}

func (e *UnreadableError) Error() string { return e.Err.Error() }
func (e *UnreadableError) Unwrap() error { return e.Err }

// All returns every entry, oldest first. It gives warn an [UnreadableError] for each record that it cannot read.
func (s Store) All(warn func(error)) ([]*Entry, error) {
	ids, err := s.ids()
	entries, failures := make([]*Entry, len(ids)), make([]error, len(ids))
	var readers sync.WaitGroup
	for first, step := 0, runtime.GOMAXPROCS(0); first < step; first++ {
		readers.Go(func() {
			for i := first; i < len(ids); i += step {
				entries[i], failures[i] = s.read(ids[i])
			}
		})
	}
	readers.Wait()
	for i, failure := range failures {
		if failure != nil && !errors.Is(failure, fault.ErrNotFound) {
			warn(&UnreadableError{Entry{Version: format.Version, ID: ids[i]}, failure})
		}
	}
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return e == nil })
	slices.SortFunc(entries, func(a, b *Entry) int { return cmp.Or(a.Start.Compare(b.Start), strings.Compare(a.ID, b.ID)) })
	return entries, err
}

// Of is [Store.All] for the entries with a folder that holds dir, or is its ./workspace, and has
// the same project as then. It does not depend on any file that a box could have deleted.
func (s Store) Of(dir string, warn func(error)) ([]*Entry, error) {
	dir = files.RealPath(dir)
	entries, err := s.All(warn)
	owners := map[string]string{}
	here := func(f Folder) bool {
		if !files.Within(f.Path, dir) && f.Path != filepath.Join(dir, "workspace") {
			return false
		}
		if _, known := owners[f.Path]; !known {
			var ownerErr error
			owners[f.Path], ownerErr = owner.Of(s.state, f.Path)
			err = cmp.Or(err, ownerErr)
		}
		return f.Owner == owners[f.Path]
	}
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return !slices.ContainsFunc(e.Folders, here) })
	return entries, err
}
