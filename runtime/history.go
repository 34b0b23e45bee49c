package runtime

import (
	"context"
	"errors"
	"slices"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
	"boxbuild/internal/state"
)

// History is the record of the runs and sandboxes of one state folder. It needs no engine,
// and is safe for concurrent use.
type History struct {
	state   state.Store
	entries history.Store
	warn    func(message string)
}

// OpenHistory returns the history in opts.StateDir. The only other option that it uses is Warn,
// which is called for each record that cannot be read.
func OpenHistory(opts Options) (*History, error) {
	store, err := opts.store()
	if err != nil {
		return nil, err
	}
	return &History{state: store, entries: history.In(store), warn: opts.warner()}, nil
}

// HistoryOptions choose entries. The zero value is all of them.
type HistoryOptions struct {
	// Dir selects the entries of the project that is now in this folder, above it, or in its ./workspace.
	Dir string
	// Sandbox selects the entries of the sandboxes that have had this workspace id.
	Sandbox string
	// Since selects the entries that had not ended by that time.
	Since time.Time
}

// List returns entries, oldest first.
func (h *History) List(opts HistoryOptions) ([]*HistoryEntry, error) {
	warn := func(err error) { h.warn(err.Error()) }
	var entries []*history.Entry
	var err error
	if opts.Dir == "" {
		entries, err = h.entries.All(warn)
	} else {
		entries, err = h.entries.Of(opts.Dir, warn)
	}
	return slices.DeleteFunc(convertSlice(entries, publicEntry), func(e *HistoryEntry) bool {
		return opts.Sandbox != "" && e.Sandbox != opts.Sandbox || e.Status == HistoryEnded && e.End.Before(opts.Since)
	}), err
}

// Get returns the entry whose ID starts with id. The error matches [ErrNotFound] if there is none,
// and [ErrInvalid] if there are several. For a box that has not ended, Changes has the changes so far.
func (h *History) Get(ctx context.Context, id string) (*HistoryEntry, error) {
	entry, err := h.entries.Find(id)
	if err != nil {
		return nil, err
	}
	if entry.Status == history.Ended {
		return publicEntry(entry), nil
	}
	if c, err := checkpoint.Open(ctx, h.state, entry.ID, h.warn); err == nil {
		entry.Changes = &c.Summarize(ctx).Changes
	} else if !errors.Is(err, checkpoint.ErrNone) {
		h.warn("cannot tell what it has changed: " + err.Error())
	}
	return publicEntry(entry), nil
}
