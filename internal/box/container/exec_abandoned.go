package container

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"

	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

// An abandonedExec is a command in a sandbox that could not be ended, because
// the engine had stopped answering. It is kept in a file named after the exec.
type abandonedExec struct {
	Container string `json:"container"`
	Session   int    `json:"session"`
}

var abandonedExecFormat = state.Format{MaxSize: 4096}

func (e *Engine) abandonedExecs() string {
	return e.State.Path(state.AbandonedExecs, e.key())
}

func (e *Engine) abandonExec(execID string, exec abandonedExec) error {
	return abandonedExecFormat.Write(filepath.Join(e.abandonedExecs(), filepath.Base(execID)), exec)
}

// EndAbandonedExecs kills what earlier commands had to leave running.
func (e *Engine) EndAbandonedExecs(ctx context.Context) {
	execIDs, _ := state.List(e.abandonedExecs(), "")
	for _, execID := range execIDs {
		file := filepath.Join(e.abandonedExecs(), execID)
		err := fault.Engine("end a command that was left running in a sandbox", e.endAbandonedExec(ctx, file))
		if err != nil && !errors.Is(err, fault.ErrNotFound) && !errors.Is(err, fault.ErrConflict) {
			if ctx.Err() == nil {
				e.Warn("%v", err)
			}
			return
		}
		_ = state.Remove(file)
	}
}

func (e *Engine) endAbandonedExec(ctx context.Context, file string) error {
	var exec abandonedExec
	if abandonedExecFormat.Read(file, &exec, nil) != nil || exec.Session <= 1 {
		return nil // It names nothing to end.
	}
	ctx, cancel := context.WithTimeout(ctx, StopGrace)
	defer cancel()
	// Once the command has ended, its number may be another's.
	found, err := e.Client.ExecInspect(ctx, filepath.Base(file), client.ExecInspectOptions{})
	if err != nil || !found.Running {
		return err
	}
	return e.signalSession(ctx, exec.Container, exec.Session, syscall.SIGKILL)
}
