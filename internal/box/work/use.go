package work

import (
	"errors"
	"path/filepath"

	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

// The engine cannot tell whether a clone is in use: a box can come and go between the check and the removal.
// So boxes take a shared lock on this file, and a discard takes an exclusive one. Both hold the record's lock
// while they take it, which makes it safe for a discard to delete the file.
func (c *Clones) useFile(r *record) string { return filepath.Join(c.dir(), r.ID+".use") }

// lockShared keeps a clone from being discarded, until release or the end of this process.
func (c *Clones) lockShared(r *record) (release func(), err error) {
	release, err = state.Lock{Path: c.useFile(r), Shared: true}.Try()
	if errors.Is(err, state.ErrLocked) {
		return nil, fault.Of(fault.ErrConflict, "a discard of the clone %s is waiting for an answer; answer it first", r.Name)
	}
	return release, err
}

// lockExclusive keeps every box from using a clone, and fails if one is using it or is about to.
func (c *Clones) lockExclusive(r *record) (release func(), err error) {
	release, err = state.Lock{Path: c.useFile(r)}.Try()
	if !errors.Is(err, state.ErrLocked) {
		return release, err
	}
	// A shared lock succeeds if boxes hold the lock, and fails if another discard does.
	if release, err = c.lockShared(r); err != nil {
		return nil, err
	}
	release()
	return nil, inUse(r)
}

func inUse(r *record) error {
	return fault.Of(fault.ErrConflict, "a box is using the clone %s; end the run, or destroy the sandbox, first", r.Name)
}
