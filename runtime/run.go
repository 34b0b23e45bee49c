package runtime

import (
	"context"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/work"
)

// RunOptions describes one command in a box of its own: its Spec, Workspace, the Dir
// to start in, Clone, Command, Streams, Gateway and Signals.
type RunOptions = container.RunOptions

// Streams connects a command to the caller: Stdin, Stdout, Stderr and TTY.
type Streams = container.Streams

// Result is how a command ended: its ExitCode, and OOMKilled.
type Result = container.Result

// Run runs one command in a new box, and removes the box. Only the workspace
// and its state volume last. A command that fails is a Result and no error.
// Cancelling ctx kills the box. If the engine then does not answer, or does not
// after a signal that ends the box, Run gives it up with [ErrUnavailable].
//
// The box gets the restrictions of each boxbuild.toml in or above a folder that it mounts
// or clones: hidden and private files, network, provider, runtime and limits. A field that
// the Spec sets, such as Network.Mode, wins. Sandboxes and exports do likewise.
//
// Run also removes the boxes of earlier runs whose process was killed.
func (e *Engine) Run(ctx context.Context, opts RunOptions) (Result, error) {
	use := work.New(e.boxes).Use()
	defer use.End()
	return e.boxes.Run(ctx, opts, use.Mount)
}

// RunningBox is the box of a run that has not ended: its ID, Workspace, Clone, Command and Created.
type RunningBox = container.RunningBox

// RunningBoxes lists the boxes of a workspace's runs, or for "" of all, oldest first.
func (e *Engine) RunningBoxes(ctx context.Context, workspace string) ([]RunningBox, error) {
	return e.boxes.RunningBoxes(ctx, workspace)
}

// Exec runs a further command in the [RunningBox] with this id. It ends with the box.
func (e *Engine) Exec(ctx context.Context, id string, opts ExecOptions) (Result, error) {
	return e.boxes.ExecInRun(ctx, id, opts)
}

// PrivateVolumes names those of a workspace's [Engine.StateVolumes] that hold one
// private folder, such as ".venv".
func (e *Engine) PrivateVolumes(ctx context.Context, workspace, folder string) ([]string, error) {
	return e.boxes.PrivateVolumes(ctx, workspace, folder)
}

// RemovePrivate is [Engine.RemoveState] for a folder's [Engine.PrivateVolumes].
func (e *Engine) RemovePrivate(ctx context.Context, workspace, folder string) error {
	return e.boxes.RemovePrivate(ctx, workspace, folder)
}

// StateVolumes names the volumes in which runs have kept a workspace's history
// and caches: one for each user that the box has run as, and for each private
// folder. The workspace is a path, and need not exist any longer. The volumes of
// earlier projects at that path are among them.
func (e *Engine) StateVolumes(ctx context.Context, workspace string) ([]string, error) {
	return e.boxes.StateVolumes(ctx, workspace)
}

// RemoveState removes a workspace's [Engine.StateVolumes]. While a box uses
// one, the error matches [ErrConflict].
func (e *Engine) RemoveState(ctx context.Context, workspace string) error {
	return e.boxes.RemoveState(ctx, workspace)
}

// FindWorkspace returns the real, absolute path of the folder that a run mounts: dir,
// or for "" the root of the project that the current folder is in. A boxbuild.toml above
// that folder counts once it is approved. Outside a project it is ./workspace, if git
// tracks nothing there, or else the current folder. The home folder and the folders
// above it are refused.
func FindWorkspace(dir string) (string, error) { return container.FindWorkspace(dir) }
