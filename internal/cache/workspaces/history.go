package workspaces

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"boxbuild/internal/box/fault"
	"boxbuild/internal/box/history"
	"boxbuild/internal/text"
)

// Trim removes what is past its age or budget, which needs no consent.
func (w Workspaces) Trim(ctx context.Context) error {
	history.In(w.State).Trim()
	return nil
}

// HistoryOf describes the entries and checkpoints of the real folder dir, those of earlier
// projects there included, or returns "" if it has none. An entry that another folder shares stays.
func (w Workspaces) HistoryOf(dir string) (what string, remove func(context.Context) error, err error) {
	entries, err := history.In(w.State).All(func(err error) { w.Notify(err.Error()) })
	entries = slices.DeleteFunc(entries, func(e *history.Entry) bool { return len(e.Folders) != 1 || e.Workspace() != dir })
	if len(entries) > 0 {
		what = fmt.Sprintf("the history of %s (%s) and its checkpoints, so that no run there can be undone", dir, text.Count(len(entries), "record"))
	}
	return what, func(ctx context.Context) error { return w.removeHistory(ctx, dir, entries) }, err
}

// removeHistory removes a folder's checkpoints and these entries, or nothing if a box still runs.
func (w Workspaces) removeHistory(ctx context.Context, dir string, entries []*history.Entry) (err error) {
	store := history.In(w.State)
	for _, e := range entries {
		if now, _ := store.Find(e.ID); now != nil && now.Status == history.Running {
			return fault.Of(fault.ErrConflict, "the box of the entry %s is still running; end it first", e.ID)
		}
	}
	for _, e := range entries {
		err = errors.Join(err, store.Remove(e.ID))
	}
	return err
}
