package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Scope is what a checkpoint of a box covers: the host's files that it can change.
func Scope(p *plan.Plan) checkpoint.Scope {
	w := p.Workspace
	// The guard may add the git folder of a linked worktree.
	all := slices.Concat(w.Folders, gitguard.Shared(w.Git))
	scope := checkpoint.Scope{
		Roots: w.Folders.Sources(), Folders: all.Writable().Sources(), Hide: w.Hide,
	}
	scope.Covered, scope.Expendable = all.AllOnHost(slices.Concat(w.Hidden, w.Private)), w.Expendable
	for _, m := range p.Box.Mounts {
		if path, ok := all.OnHost(m.Target); ok && m.ReadOnly && !slices.Contains(scope.Covered, path) {
			scope.Fixed = append(scope.Fixed, path)
		}
	}
	return scope
}

// FindUnkept returns what no checkpoint could keep. It is for a container that starts later.
func (e *Engine) FindUnkept(ctx context.Context, p *plan.Plan) ([]string, error) {
	id := "trial-" + rand.Text()
	defer checkpoint.Drop(e.State, id)
	return checkpoint.Begin(ctx, e.State, id, Scope(p), e.warn)
}

// UnkeptWarning explains why some paths are read-only.
func UnkeptWarning(unkept []string) fault.Message {
	return fault.Messagef("%s: read-only in the box, since it is unreadable or past the checkpoint's budget, and could not be restored; %s", text.Some(unkept), checkpoint.WayOut)
}

// Checkpoint takes that of an entry whose container exists, and so can get no more read-only mounts.
func (e *Engine) Checkpoint(ctx context.Context, entry *history.Entry, scope checkpoint.Scope) error {
	unkept, err := checkpoint.Begin(ctx, e.State, entry.ID, scope, e.warn)
	if len(unkept) > 0 {
		return fault.Of(fault.ErrNoCheckpoint, "%s: unreadable or past the checkpoint's budget, and so could not be restored; raise %s, or create the sandbox again, which makes it read-only",
			text.Some(unkept), checkpoint.BudgetVariable)
	}
	return err
}

// endCheckpoint returns an entry's changes, or nil if they are not known.
func (e *Engine) endCheckpoint(ctx context.Context, entry *history.Entry, end Ending) *history.Changes {
	opts := checkpoint.EndOptions{Seen: end.Seen, Unchanged: end.unchanged, Warn: e.warn}
	if !end.ownRun {
		// If nobody can tell when the box ended, any change may be a later one.
		opts.At = cmp.Or(end.At, entry.Start)
	}
	summary, err := checkpoint.End(ctx, e.State, entry.ID, opts)
	if err != nil {
		e.Warn("cannot record what the box changed: %v; 'boxbuild undo %s' still has the files from before it", err, entry.ID)
	}
	if summary == nil {
		return nil
	}
	e.warnOfLoss(entry, summary)
	return &summary.Changes
}

// WarnOfLoss says what a box that runs on has destroyed under its current entry.
func (e *Engine) WarnOfLoss(ctx context.Context, box string) {
	// What fails here fails at the box's end too, and is reported then.
	if entry, _ := e.History().Current(box); entry != nil {
		if c, err := checkpoint.Open(ctx, e.State, entry.ID, e.warn); err == nil {
			e.warnOfLoss(entry, c.Summarize(ctx))
		}
	}
}

func (e *Engine) warnOfLoss(entry *history.Entry, summary *checkpoint.Summary) {
	who := "the box"
	if entry.Sandbox != "" {
		who = fmt.Sprintf("sandbox %q", entry.Sandbox)
	} else if entry.Status == history.Interrupted {
		who = "an earlier box"
	}
	if loss := summary.Loss(); loss != "" {
		e.Warn("%s %s; see 'boxbuild undo %s'", who, loss, entry.ID)
	}
}
