package runtime

import (
	"cmp"
	"context"
	"errors"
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
	// With selects the entries whose box held any of these packages, and fills in their Packages.
	// It also selects those for which that is not known: they have PackagesUnknown and no Packages.
	// One that cannot be read is among them, whatever the other options say, and has only its ID.
	// What a box installed for itself, such as a project's node_modules or venv, is not covered.
	//
	// Each is [KIND:]NAME[@VERSION], where KIND is apt, conda, python, npm, agent or service. A .deb
	// is also found by its source package, and the agent by its command or its name at npm. The
	// version 5.6 covers 5.6.1, and a .deb's needs no epoch or revision. A range is [ErrInvalid].
	With []string
}

// List returns entries, oldest first.
func (h *History) List(opts HistoryOptions) ([]*HistoryEntry, error) {
	found, err := h.Search(opts)
	return found.Entries, err
}

// HistorySearch is the result of [History.Search].
type HistorySearch struct {
	// Entries are those that [History.List] returns.
	Entries []*HistoryEntry
	// Cleared counts the boxes that are known to have held none of the packages in With.
	// ClearedSince is when the first of them started: the history may have been trimmed before that.
	Cleared      int
	ClearedSince time.Time
}

// Search is like List, but also says which boxes opts.With has ruled out.
func (h *History) Search(opts HistoryOptions) (result HistorySearch, err error) {
	warn := func(err error) {
		h.warn(err.Error())
		if lost, ok := errors.AsType[*history.UnreadableError](err); ok && len(opts.With) > 0 {
			entry := publicEntry(&lost.Entry)
			entry.PackagesUnknown = "the entry cannot be read"
			result.Entries = append(result.Entries, entry)
		}
	}
	search, err := h.entries.Search(opts.With)
	if err != nil {
		return result, err
	}
	var entries []*history.Entry
	if opts.Dir == "" {
		entries, err = h.entries.All(warn)
	} else {
		entries, err = h.entries.Of(opts.Dir, warn)
	}
	for _, e := range entries {
		if opts.Sandbox != "" && e.Sandbox != opts.Sandbox || e.Status == history.Ended && e.End.Before(opts.Since) {
			continue
		}
		found, unknown := search.In(e)
		if len(opts.With) == 0 || len(found) > 0 || unknown != "" {
			entry := publicEntry(e)
			entry.Packages, entry.PackagesUnknown = convertSlice(found, func(p history.Package) HistoryPackage { return HistoryPackage(p) }), unknown
			result.Entries = append(result.Entries, entry)
		} else if e.Kind != history.KindUndo {
			result.Cleared, result.ClearedSince = result.Cleared+1, cmp.Or(result.ClearedSince, e.Start)
		}
	}
	return result, err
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
