// Package state is the folder in which boxbuild keeps what it cannot make again. It has the
// list of what lies there, and the records, locks and leases that are made of those files.
// Any number of processes may use one store at once, and any of them may be killed.
//
// A file whose name starts with a dot is still being written. docs/formats.md lists the formats.
package state

import (
	"errors"
	"fmt"
	"path/filepath"

	"boxbuild/internal/dirs"
)

// A Store is the absolute path of a state folder, which need not exist yet.
type Store string

// Default returns the user's store.
func Default() (Store, error) {
	dir, err := dirs.State()
	return Store(dir), err
}

// Dir returns the store's own path.
func (s Store) Dir() string { return string(s) }

// Path returns the path of one of the store's folders, or of a file in it.
func (s Store) Path(folder Folder, names ...string) string {
	return filepath.Join(string(s), string(folder), filepath.Join(names...))
}

// ErrUnwritable is matched by the errors of [Unwritable].
var ErrUnwritable = errors.New("cannot keep boxbuild's records")

// Unwritable explains a failure to write to a store. It returns nil for nil. The functions
// of this package that write or lock have already applied it.
func Unwritable(err error) error {
	if err == nil || errors.Is(err, ErrUnwritable) {
		return err
	}
	return fmt.Errorf("%w; make room, or set XDG_STATE_HOME to a folder that you can write to: %w", ErrUnwritable, err)
}
