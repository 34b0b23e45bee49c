package container

import (
	"cmp"
	"context"
	"time"

	"boxbuild/internal/box/history"
)

func (r *run) beginRecording(ctx context.Context) error {
	entry := &history.Entry{Kind: history.KindRun, Box: r.lease.Name(), Watched: true, Clone: r.opts.Clone, Command: r.plan.Command}
	Describe(entry, r.plan)
	if r.opts.Clone == "" {
		entry.Folders[0].Owner = r.draft.Owner
	} else {
		entry.Kind, entry.Folders = history.KindClone, []history.Folder{{Path: r.opts.Workspace}}
	}
	if err := r.e.BeginRecording(ctx, entry); err != nil {
		return err
	}
	r.entry = entry
	return nil
}

// recordContainer comes before the start, so that an entry without a container is known to have run nothing.
func (r *run) recordContainer(id string) error {
	if r.entry == nil {
		return nil
	}
	return r.e.History().Update(r.entry.ID, func(entry *history.Entry) { entry.Container = id })
}

// endRecording leaves the entry of a box that may still run to ReapOrphans.
func (r *run) endRecording(ctx context.Context, result Result, failure error) {
	e := r.e
	if r.entry == nil {
		return
	}
	if e.watchesClones(r.entry) {
		defer e.Clones.Abandon(r.entry)
	}
	end := Ending{At: cmp.Or(r.ended, time.Now()), Seen: true, NeverStarted: !r.started, ownRun: true, unchanged: r.unchanged != nil && r.unchanged()}
	switch {
	case failure == nil:
		end.ExitCode = &result.ExitCode
	case frozen(ctx):
		end.Error = context.Cause(watchdogOf(ctx).alive).Error()
	default:
		end.Error = r.request.Payload.Mask.Text(e.Namer.Error(failure))
	}
	if !r.lease.HasBox() || !r.ended.IsZero() {
		e.EndRecording(ctx, r.lease.Name(), end)
		return
	}
	e.warnOfHistory(e.History().Update(r.entry.ID, func(entry *history.Entry) { entry.Error = end.Error }))
}
