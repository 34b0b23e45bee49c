package container

import (
	"cmp"
	"context"
	"errors"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
)

// History returns the history in the engine's state folder.
func (e *Engine) History() history.Store { return history.In(e.State) }

// BeginRecording adds the entry of a box that is about to start, or to be attached to, and
// fills in its ID and its folders' owners. An entry that has a Start is of a box that
// was started then, outside boxbuild. After an error the box must not start.
func (e *Engine) BeginRecording(ctx context.Context, entry *history.Entry) (err error) {
	for i := range entry.Folders {
		if f := &entry.Folders[i]; f.Owner == "" {
			if f.Owner, err = e.ClaimState(f.Path); err != nil {
				return err
			}
		}
	}
	if err = e.History().Add(entry); err == nil && e.watchesClones(entry) {
		e.Clones.BeforeBox(ctx, entry)
	}
	return err
}

// An Ending is how a recording ends.
type Ending struct {
	// At is when the box ended, or zero if nobody can tell.
	At time.Time
	// Seen says that At is just now, so that the folders are as the box left them.
	Seen bool
	// NeverStarted drops the entry.
	NeverStarted bool
	// Continues says that the box runs on, under an entry that begins next.
	Continues bool
	ExitCode  *int
	// Error has been masked.
	Error string
	// ownRun says that this process has run the box until now, and unchanged spares a look at the folders.
	ownRun, unchanged bool
}

// EndRecording completes the current entry of a box, if that has one. Several processes may
// call it for one end, and the first counts. It warns of its failures.
func (e *Engine) EndRecording(ctx context.Context, box string, end Ending) {
	store := e.History()
	if !end.Continues && !store.Knows(box) {
		return
	}
	ctx = context.WithoutCancel(ctx)
	waiting, cancel := context.WithTimeout(ctx, CleanupTimeout)
	defer cancel()
	unlock, err := store.LockBox(waiting, box)
	if err != nil {
		e.warnOfHistory(err)
		return
	}
	defer unlock()
	entry, err := store.Current(box)
	switch {
	case entry == nil:
	case end.NeverStarted:
		checkpoint.Drop(e.State, entry.ID)
		err = store.Remove(entry.ID)
	default:
		if end.Seen {
			for _, folder := range entry.Writable() {
				e.keepState(folder)
			}
		}
		changes := e.endCheckpoint(ctx, entry, end)
		if e.watchesClones(entry) {
			changes = e.Clones.Changes(ctx, entry)
		}
		err = store.Update(entry.ID, func(entry *history.Entry) {
			entry.Changes = cmp.Or(changes, entry.Changes)
			entry.End = cmp.Or(end.At, time.Now())
			// The engine's clock may be another machine's.
			if entry.End.Before(entry.Start) {
				entry.End = entry.Start
			}
			entry.ExitCode, entry.Error = end.ExitCode, cmp.Or(entry.Error, end.Error)
		})
	}
	if err == nil && !end.Continues {
		store.Release(box)
	}
	e.warnOfHistory(err)
}

func (e *Engine) warnOfHistory(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		e.Warn("the history is incomplete: %v", err)
	}
}
