package history

import (
	"os"
	"path/filepath"
)

// An update does not wait for the disk, which would slow down each run and exec. So a power cut can leave an
// entry's file empty. An undo needs the entry, but none of its updates, and a backup stands in for it then.

const lostUpdates = "the rest of this entry was lost, as in a power cut"

func (s Store) backup(id string) string { return filepath.Join(s.Dir(), id+".backup") }

// BackUp keeps the current version of an entry, and returns the paths that the caller must sync.
func (s Store) BackUp(id string) (paths []string) {
	// A file system without hard links gets no backup.
	_ = os.Link(s.File(id), s.backup(id))
	return []string{s.Dir(), s.File(id), s.backup(id)}
}

// DropBackup is for an entry that can no longer be undone.
func (s Store) DropBackup(id string) { _ = os.Remove(s.backup(id)) }

// MayHaveStarted is false if a run's entry shows that its box was never started.
func MayHaveStarted(e *Entry) bool { return e.Container != "" || e.Error == lostUpdates }
