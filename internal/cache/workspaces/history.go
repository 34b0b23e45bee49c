package workspaces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/owner"
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Trim removes what is past its age or budget, without asking the user.
func (w Workspaces) Trim(ctx context.Context) error {
	history.In(w.State).Trim()
	all, err := checkpoint.List(w.State)
	for _, usage := range all {
		if trimErr := checkpoint.Trim(ctx, w.State, usage.Folder); trimErr != nil {
			err = errors.Join(err, fmt.Errorf("cannot trim the checkpoints of %s: %w", text.Clean(usage.Folder), trimErr))
		}
	}
	return err
}

func (w Workspaces) checkpoints() (items []cache.Item, err error) {
	all, err := checkpoint.List(w.State)
	for _, usage := range all {
		presence := w.presence(usage.Folder)
		if presence == owner.Unrecorded {
			// The git folder of a linked worktree has no record, but still belongs to this user.
			presence = owner.Away
		}
		item := itemOf("checkpoints", usage.Folder, presence)
		item.Bytes, item.Made = usage.Bytes, usage.Used
		item.Remove = func(ctx context.Context) error {
			if err := checkGone(usage.Folder); err != nil {
				return err
			}
			return checkpoint.Remove(ctx, w.State, usage.Folder)
		}
		items = append(items, item)
	}
	return items, err
}

// HistoryOf describes the entries and checkpoints of the real folder dir, those of earlier
// projects there included, or returns "" if it has none. An entry that another folder shares stays.
func (w Workspaces) HistoryOf(dir string) (what string, remove func(context.Context) error, err error) {
	entries, err := history.In(w.State).All(func(err error) { w.Notify(err.Error()) })
	entries = slices.DeleteFunc(entries, func(e *history.Entry) bool { return len(e.Folders) != 1 || e.Workspace() != dir })
	all, listErr := checkpoint.List(w.State)
	if err := cmp.Or(err, listErr); err != nil {
		return "", nil, err
	}
	if len(entries) > 0 || slices.ContainsFunc(all, func(usage checkpoint.Usage) bool { return usage.Folder == dir }) {
		what = fmt.Sprintf("the history of %s (%s) and its checkpoints, so that no run there can be undone", dir, text.Count(len(entries), "record"))
	}
	return what, func(ctx context.Context) error { return w.removeHistory(ctx, dir, entries) }, nil
}

// removeHistory removes a folder's checkpoints and these entries, or nothing if a box still runs.
func (w Workspaces) removeHistory(ctx context.Context, dir string, entries []*history.Entry) (err error) {
	store := history.In(w.State)
	for _, e := range entries {
		if now, _ := store.Find(e.ID); now != nil && now.Status == history.Running {
			return fault.Of(fault.ErrConflict, "the box of the entry %s is still running; end it first", e.ID)
		}
	}
	if err := checkpoint.Remove(ctx, w.State, dir); err != nil {
		return err
	}
	for _, e := range entries {
		err = errors.Join(err, store.Remove(e.ID))
	}
	return err
}
