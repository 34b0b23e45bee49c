package runtime

import (
	"context"
	"io"
)

// ServiceLog copies the output of the latest start of a workspace's service, with
// one Write for each line. With follow it goes on until the service or ctx ends.
func (e *Engine) ServiceLog(ctx context.Context, workspace, name string, follow bool, w io.Writer) error {
	owner, err := e.boxes.OwnerOf(workspace)
	if err != nil {
		return err
	}
	return e.boxes.ServiceLog(ctx, owner, name, follow, w)
}

// ServiceLog is [Engine.ServiceLog] for a sandbox's service.
func (s *Sandboxes) ServiceLog(ctx context.Context, workspaceID, name string, follow bool, w io.Writer) error {
	return s.all.ServiceLog(ctx, workspaceID, name, follow, w)
}

// ServiceVolumes lists those of a workspace's [Engine.StateVolumes] that hold the data
// of the named services, or of all.
func (e *Engine) ServiceVolumes(ctx context.Context, workspace string, names ...string) ([]string, error) {
	owner, err := e.boxes.OwnerOf(workspace)
	if err != nil {
		return nil, err
	}
	return e.boxes.ServiceVolumes(ctx, owner, names...)
}

// RemoveServiceData removes those volumes. While a box uses one, the error matches [ErrConflict].
func (e *Engine) RemoveServiceData(ctx context.Context, workspace string, names ...string) error {
	owner, err := e.boxes.OwnerOf(workspace)
	if err != nil {
		return err
	}
	return e.boxes.RemoveServiceData(ctx, owner, names...)
}
