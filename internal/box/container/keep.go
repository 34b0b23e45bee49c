package container

import (
	"context"
	"errors"
	"syscall"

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

// ErrNoMount, in an error of [Engine.Keep], says that a mount in the paused box failed. Only
// [Engine.KillPaused] can tell whether that was because the box was ending.
var ErrNoMount = errors.New("this engine permits no new mount in a box that runs")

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

// KillPaused kills a paused box, and reports whether it had begun to end by itself.
//
// An init that exits kills the box's other processes and waits for them, and on cgroup v1 a frozen process
// does not die. So a pause at that moment leaves a box that takes no mount, and that the engine still
// calls alive. Resuming it would let a live box read the uncovered file. A kill is safe for both, and
// does not change the status of an init that is already exiting.
func (e *Engine) KillPaused(ctx context.Context, id string) (wasEnding bool) {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	// A conflict means that it no longer runs.
	if _, err := e.Client.ContainerKill(ctx, id, client.ContainerKillOptions{}); err != nil && !errdefs.IsConflict(err) {
		return false
	}
	code, err := e.wait(ctx, id)
	return err == nil && code != exitSignal+int(syscall.SIGKILL)
}
