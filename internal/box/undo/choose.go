package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// choose finds the entry to undo, and reads its checkpoint.
func (p *Plan) choose(ctx context.Context, dir string, opts Options) error {
	store := history.In(p.state)
	if opts.ID != "" {
		entry, err := store.Find(opts.ID)
		if err != nil {
			return err
		} else if chosen, err := p.try(ctx, entry, dir, opts.Paths); chosen || err != nil {
			return err
		} else if len(entry.Writable()) == 0 && entry.Clone != "" {
			return fault.Invalid("%s worked on the private clone %s, and changed no file of yours; 'boxbuild work diff %[2]s' shows its work", entry.ID, entry.Clone)
		}
		return notFound("%s changed %s; 'boxbuild history %[1]s' shows what it did", entry.ID, nothing(opts.Paths))
	}
	entries, err := store.Of(dir, func(err error) { p.warn(err.Error()) })
	if err != nil {
		return err
	}
	// A long run may well end after a short one that started later.
	last := map[*history.Entry]time.Time{}
	var lastEnd time.Time
	for _, e := range entries {
		last[e] = cmp.Or(e.End, e.Start)
		if e.End.After(lastEnd) && e.Changes != nil && e.Changes.Total() > 0 {
			lastEnd = e.End
		}
	}
	for _, e := range entries {
		if e.Status == history.Running && e.Start.Before(lastEnd) && p.activeSince(ctx, e, lastEnd) {
			last[e] = time.Now()
		}
	}
	slices.SortStableFunc(entries, func(a, b *history.Entry) int { return last[a].Compare(last[b]) })
	for _, entry := range slices.Backward(entries) {
		// A failed undo is skipped: the user wants to finish it, not to reverse it.
		if entry.Kind != history.KindUndo || entry.Error == "" {
			if chosen, err := p.try(ctx, entry, dir, opts.Paths); chosen || err != nil {
				return err
			}
		}
	}
	return notFound("boxes have changed %s in %s, as far as the history and its checkpoints go back; 'boxbuild history --all' lists the boxes of other folders", nothing(opts.Paths), dir)
}

// activeSince reports whether a running box may have changed something since a time.
func (p *Plan) activeSince(ctx context.Context, entry *history.Entry, t time.Time) bool {
	c, err := checkpoint.Open(ctx, p.state, entry.ID, p.warn)
	return err == nil && slices.ContainsFunc(c.Folders, func(f *checkpoint.Folder) bool { return f.ChangedSince(t) })
}

func nothing(paths []string) string {
	if len(paths) == 0 {
		return "nothing"
	}
	return "nothing at " + text.Some(paths)
}

// try selects an entry if it changed one of the paths, or anything at all if there are no paths.
func (p *Plan) try(ctx context.Context, entry *history.Entry, dir string, paths []string) (chosen bool, err error) {
	if len(entry.Writable()) == 0 || entry.Changes != nil && entry.Changes.Total() == 0 {
		return false, nil
	}
	for _, folder := range entry.Writable() {
		if _, err := os.Lstat(folder); err != nil {
			return false, notFound("cannot undo %s, since its folder is gone; move it back, or make an empty one (%w)", entry.ID, err)
		}
	}
	c, err := checkpoint.Open(ctx, p.state, entry.ID, p.warn)
	if errors.Is(err, checkpoint.ErrNone) && len(paths) > 0 {
		return false, nil
	} else if errors.Is(err, checkpoint.ErrNone) {
		return false, notFound("%s has no checkpoint: its files were all expendable, or it was pruned or is over %d days old", entry.ID, checkpoint.MaxAge/(24*time.Hour))
	}
	if err == nil && slices.ContainsFunc(c.Folders, func(f *checkpoint.Folder) bool { return touches(f, dir, paths) }) {
		p.Entry, p.checkpoint, chosen = *entry, c, true
		err = c.SnapshotNow(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("cannot undo %s: %w", entry.ID, err)
	}
	return chosen, nil
}

func touches(f *checkpoint.Folder, dir string, paths []string) bool {
	only := inside(f.Path, dir, paths)
	for s := range f.Changes() {
		if s.NeedsUndo() && (len(paths) == 0 || slices.ContainsFunc(only, func(only string) bool { return within(only, s.Path) })) {
			return true
		}
	}
	return false
}
