package runtime

import (
	"context"
	"errors"
	"slices"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
)

// History is the record of the runs and sandboxes of one state folder. It needs no engine,
// and is safe for concurrent use.
type History struct {
	state string
	store history.Store
	warn  func(message string)
}

// OpenHistory returns the history in opts.StateDir. Of the other options it uses only Warn,
// which is told of each record that cannot be read.
func OpenHistory(opts Options) (*History, error) {
	state, err := opts.stateDir()
	if err != nil {
		return nil, err
	}
	return &History{state: state, store: history.In(state), warn: opts.warner()}, nil
}

// HistoryEntry is one run, or one stretch of a sandbox: its ID, Kind, Status, User, Start, End,
// Folders, Command, Image, ExitCode, Changes, Hosts, Tokens and more. For all of them, see
//
//	go doc boxbuild/internal/box/history Entry
type HistoryEntry = history.Entry

// HistoryKind says what began an entry. Later releases may add kinds.
type HistoryKind = history.Kind

// The kinds. An entry of a sandbox lasts from its start or an attach until the next attach or its end.
const (
	HistoryRun     = history.KindRun
	HistoryClone   = history.KindClone
	HistorySandbox = history.KindSandbox
	HistoryAttach  = history.KindAttach
	HistoryUndo    = history.KindUndo
)

// HistoryStatus says whether an entry is complete.
type HistoryStatus = history.Status

// The statuses. With HistoryInterrupted the process that watched the box is gone, and the
// next run, or the next call on the sandbox, completes the entry.
const (
	HistoryRunning     = history.Running
	HistoryEnded       = history.Ended
	HistoryInterrupted = history.Interrupted
)

// HistoryOptions choose entries. The zero value is all of them.
type HistoryOptions struct {
	// Dir keeps those of the project that is in this folder now, or holds it, or is its ./workspace.
	Dir string
	// Sandbox keeps those of the sandboxes that have had this workspace id.
	Sandbox string
	// Since keeps those that had not ended by then.
	Since time.Time
}

// List returns entries, oldest first.
func (h *History) List(opts HistoryOptions) (entries []*HistoryEntry, err error) {
	warn := func(err error) { h.warn(err.Error()) }
	if opts.Dir == "" {
		entries, err = h.store.All(warn)
	} else {
		entries, err = h.store.Of(opts.Dir, warn)
	}
	return slices.DeleteFunc(entries, func(e *HistoryEntry) bool {
		return opts.Sandbox != "" && e.Sandbox != opts.Sandbox || e.Status == HistoryEnded && e.End.Before(opts.Since)
	}), err
}

// Get returns the entry whose ID starts with id. With none the error matches [ErrNotFound],
// and with several [ErrInvalid]. Of a box that has not ended, it finds the Changes so far.
func (h *History) Get(ctx context.Context, id string) (*HistoryEntry, error) {
	entry, err := h.store.Find(id)
	if err != nil || entry.Status == HistoryEnded {
		return entry, err
	}
	if c, err := checkpoint.Open(ctx, h.state, entry.ID, h.warn); err == nil {
		entry.Changes = &c.Summarize(ctx).Changes
	} else if !errors.Is(err, checkpoint.ErrNone) {
		h.warn("cannot tell what it has changed: " + err.Error())
	}
	return entry, nil
}
