package container

import (
	"context"
	"errors"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/keeper"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
)

// NewKeeper returns the keeper of a box that starts with these covers.
func (e *Engine) NewKeeper(guard *gitguard.Guard, folders boxmounts.Folders, finder *hide.Finder, covers []hide.Cover) *keeper.Keeper {
	return keeper.New(keeper.Options{Guard: guard, Folders: folders, Finder: finder, Covers: covers, NewCover: e.newCover})
}

// Keep is [keeper.Keeper.Keep] on a container. It returns nil if that has ended by itself.
func (e *Engine) Keep(ctx context.Context, k *keeper.Keeper, id string, covered func() error) error {
	box := &keptBox{e: e, id: id}
	defer box.release()
	err := k.Keep(ctx, box, covered)
	if err == nil {
		return nil
	}
	found, inspectErr := e.Client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if state := found.Container.State; ctx.Err() != nil || errdefs.IsNotFound(inspectErr) || state != nil && !state.Running && !state.Paused {
		return nil
	}
	return fault.Of(fault.ErrUnguarded, "the box was stopped: %w", err)
}

// keepRun does nothing for a box with no folder of the host.
func (e *Engine) keepRun(ctx context.Context, b *Blueprint, id string) error {
	if b.keeper == nil {
		return nil
	}
	return e.Keep(ctx, b.keeper, id, func() error { return nil })
}

// closeKeeper follows a run that ended with err, and returns the run's error.
func (e *Engine) closeKeeper(b *Blueprint, err error) error {
	if b.keeper == nil {
		return err
	}
	appeared, putBack := b.keeper.Close()
	if names := b.hiding.finder.Names(appeared); names != "" {
		e.Warn("hidden from the box while it ran: %s (%s)", names, hide.Advice)
	}
	if putBack != nil && (err == nil || errors.Is(err, fault.ErrUnguarded)) {
		return fault.Of(fault.ErrUnguarded, "the box was stopped: %w", putBack)
	} else if putBack != nil {
		e.Warn("%v", putBack)
	}
	return err
}
