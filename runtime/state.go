package runtime

import (
	"context"
)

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
