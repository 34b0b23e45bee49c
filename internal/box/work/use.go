package work

import (
	"errors"
	"path/filepath"

	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

// The engine cannot tell whether a clone is in use: a box can come and go between a look at
// the clone and its removal. So boxes share a lock on this file, and a discard takes it alone.
// Both take it with the record's lock held, which makes it safe for a discard to delete the file.
func (c *Clones) useFile(r *record) string { return filepath.Join(c.dir(), r.ID+".use") }

// share keeps a clone from being discarded, until release or the end of this process.
func (c *Clones) share(r *record) (release func(), err error) {
	release, err = state.Lock{Path: c.useFile(r), Shared: true}.Try()
	if errors.Is(err, state.ErrLocked) {
		return nil, fault.Of(fault.ErrConflict, "a discard of the clone %s is waiting for an answer; give it one first", r.Name)
	}
	return release, err
}

// seize keeps every box from getting a clone, and fails if one has it or is about to.
func (c *Clones) seize(r *record) (release func(), err error) {
	release, err = state.Lock{Path: c.useFile(r)}.Try()
	if !errors.Is(err, state.ErrLocked) {
		return release, err
	}
	// This tells boxes from another discard.
	if release, err = c.share(r); err != nil {
		return nil, err
	}
	release()
	return nil, inUse(r)
}

func inUse(r *record) error {
	return fault.Of(fault.ErrConflict, "a box has the clone %s; end the run, or destroy the sandbox, first", r.Name)
}
