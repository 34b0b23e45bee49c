package container

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/history"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// Reach says which of the host's files a box can change.
type Reach struct {
	Folders boxmounts.Folders
	// Guarded are the git guard's mounts, which may add the git folder of a linked worktree.
	Guarded []boxmounts.Mount
	// ReadOnly, Hidden and Private are paths in the box.
	ReadOnly, Hidden, Private []string
	Hide                      hide.Rules
	Expendable                []string
}

// Scope is what a checkpoint of such a box covers.
func (r Reach) Scope() checkpoint.Scope {
	all := slices.Concat(r.Folders, gitguard.Shared(r.Guarded))
	scope := checkpoint.Scope{Hide: r.Hide, Roots: r.Folders.Sources()}
	for _, f := range all {
		if !f.ReadOnly {
			scope.Folders = append(scope.Folders, f.Source)
		}
	}
	scope.Covered, scope.Expendable = all.AllOnHost(slices.Concat(r.Hidden, r.Private)), r.Expendable
	scope.Fixed = slices.DeleteFunc(all.AllOnHost(r.ReadOnly), func(path string) bool { return slices.Contains(scope.Covered, path) })
	return scope
}

func (b *Blueprint) scope(guard *gitguard.Guard) checkpoint.Scope {
	reach := Reach{Folders: Folders(b.Mounts), Guarded: guard.Mounts, Hidden: b.Hidden, Private: b.private, Hide: b.hiding.rules, Expendable: b.Spec.Expendable}
	for _, m := range b.Host.Mounts {
		if m.ReadOnly {
			reach.ReadOnly = append(reach.ReadOnly, m.Target)
		}
	}
	return reach.Scope()
}

func (e *Engine) warn(message string) { e.Warn("%s", message) }

// createWithCheckpoint makes a run's container while its checkpoint is taken, which so costs
// next to no time. It may return the container's id with an error.
func (e *Engine) createWithCheckpoint(ctx context.Context, name string, b *Blueprint) (id string, err error) {
	if b.guard == nil {
		return e.Create(ctx, name, b)
	}
	var (
		taking  sync.WaitGroup
		unkept  []string
		takeErr error
	)
	scope := b.scope(b.guard)
	takeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	taking.Go(func() { unkept, takeErr = checkpoint.Begin(takeCtx, e.StateDir, b.entry.ID, scope, e.warn) })
	if id, err = e.Create(ctx, name, b); err != nil {
		cancel()
	}
	if taking.Wait(); err != nil {
		return "", err
	} else if takeErr != nil || len(unkept) == 0 {
		return id, takeErr
	}
	b.Warnings = nil // They have been said.
	if err := errors.Join(b.protectUnkept(b.guard, unkept), e.Remove(ctx, id)); err != nil {
		return id, err
	}
	return e.Create(ctx, name, b)
}

// ProtectUnkept makes read-only what no checkpoint could keep. It is for a container that starts later.
func (e *Engine) ProtectUnkept(ctx context.Context, b *Blueprint, guard *gitguard.Guard) error {
	id := "trial-" + rand.Text()
	unkept, err := checkpoint.Begin(ctx, e.StateDir, id, b.scope(guard), e.warn)
	if checkpoint.Drop(e.StateDir, id); err != nil || len(unkept) == 0 {
		return err
	}
	return b.protectUnkept(guard, unkept)
}

func (b *Blueprint) protectUnkept(guard *gitguard.Guard, unkept []string) error {
	for _, f := range slices.Concat(Folders(b.Mounts), gitguard.Shared(guard.Mounts)) {
		for _, path := range unkept {
			if files.Below(f.Source, path) {
				if err := b.pin(Mount{Source: f.Source, Target: f.Target}, path); err != nil {
					return err
				}
			}
		}
	}
	b.warnf("%s: read-only in the box, since it is unreadable or past the checkpoint's budget, and could not be had back; %s", text.Some(unkept), checkpoint.WayOut)
	return nil
}

// Checkpoint takes that of an entry whose container exists, and so can get no more read-only mounts.
func (e *Engine) Checkpoint(ctx context.Context, entry *history.Entry, scope checkpoint.Scope) error {
	unkept, err := checkpoint.Begin(ctx, e.StateDir, entry.ID, scope, e.warn)
	if len(unkept) > 0 {
		return fault.Of(fault.ErrNoCheckpoint, "%s: unreadable or past the checkpoint's budget, and so could not be had back; raise %s, or create the sandbox again, which makes it read-only",
			text.Some(unkept), checkpoint.BudgetVariable)
	}
	return err
}

// lookForChanges begins once a run's box has stopped, and overlaps with its removal.
func (e *Engine) lookForChanges(b *Blueprint) {
	b.unchanged = sync.OnceValue(func() bool { return checkpoint.Unchanged(context.Background(), e.StateDir, b.entry.ID) })
	go b.unchanged()
}

// endCheckpoint returns an entry's changes, or nil if they are not known.
func (e *Engine) endCheckpoint(ctx context.Context, entry *history.Entry, end Ending) *history.Changes {
	opts := checkpoint.EndOptions{Unchanged: end.unchanged, Warn: e.warn}
	if !end.ownRun {
		// If nobody can tell when the box ended, any change may be a later one.
		opts.At = cmp.Or(end.At, entry.Start)
	}
	summary, err := checkpoint.End(ctx, e.StateDir, entry.ID, opts)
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
		if c, err := checkpoint.Open(ctx, e.StateDir, entry.ID, e.warn); err == nil {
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
