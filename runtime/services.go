package runtime

import (
	"context"
	"io"

	"boxbuild/internal/box/service"
)

// Service is a server in a container of its own, under the box's isolation and limits
// and on its localhost. It has one of Preset, Command and Image, and Args, Port, Env
// and Data. The box's command starts when every Port answers.
//
// For a service that does not start, the error matches [ErrNotRunning] and has its
// last lines. If another run has its data open, the error matches [ErrConflict].
type Service = service.Service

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
