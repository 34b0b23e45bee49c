package container

import (
	"context"
	"errors"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
)

// NewKeeper returns the keeper of a box that starts with these covers.
func (e *Engine) NewKeeper(guard *gitguard.Guard, folders mounts.Folders, finder *hide.Finder, covers []hide.Cover) *keeper.Keeper {
	newCover := func(file hide.File) (hide.Cover, error) { return workspace.NewCover(e.State, file) }
	return keeper.New(keeper.Options{Guard: guard, Folders: folders, Finder: finder, Covers: covers, NewCover: newCover})
}

// ErrEnded, as the cause that cancels [Engine.Keep], says that the container was seen to end.
var ErrEnded = errors.New("the box has ended")

// Keep is [keeper.Keeper.Keep] on a container. It returns nil if that has ended by itself.
func (e *Engine) Keep(ctx context.Context, k *keeper.Keeper, id string, covered func() error) error {
	box := &keptBox{e: e, id: id}
	defer box.leave(ctx)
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
