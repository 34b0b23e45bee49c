package container

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// An abandonedExec is a command in a sandbox that could not be ended, because
// the engine had stopped answering. It is kept in a file named after the exec.
type abandonedExec struct {
	Container string `json:"container"`
	Session   int    `json:"session"`
}

const (
	abandonedExecs   = "execs-v1"
	maxAbandonedExec = 4096
)

func (e *Engine) abandonExec(execID string, exec abandonedExec) error {
	data, err := json.Marshal(exec)
	if err == nil {
		err = os.MkdirAll(e.recordsDir(abandonedExecs), 0o700)
	}
	if err == nil {
		err = files.Write(filepath.Join(e.recordsDir(abandonedExecs), filepath.Base(execID)), data, 0o600)
	}
	return fault.Records(err)
}

// EndAbandonedExecs kills what earlier commands had to leave running.
func (e *Engine) EndAbandonedExecs(ctx context.Context) {
	entries, _ := os.ReadDir(e.recordsDir(abandonedExecs))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // still being written
			continue
		}
		file := filepath.Join(e.recordsDir(abandonedExecs), entry.Name())
		err := fault.Engine("end a command that was left running in a sandbox", e.endAbandonedExec(ctx, file))
		if err != nil && !errors.Is(err, fault.ErrNotFound) && !errors.Is(err, fault.ErrConflict) {
			if ctx.Err() == nil {
				e.Warn("%v", err)
			}
			return
		}
		_ = os.Remove(file)
	}
}

func (e *Engine) endAbandonedExec(ctx context.Context, file string) error {
	var exec abandonedExec
	data, err := files.Read(file, maxAbandonedExec)
	if err != nil || json.Unmarshal(data, &exec) != nil || exec.Session <= 1 {
		return nil // It names nothing to end.
	}
	ctx, cancel := context.WithTimeout(ctx, StopGrace)
	defer cancel()
	// Once the command has ended, its number may be another's.
	state, err := e.Client.ExecInspect(ctx, filepath.Base(file), client.ExecInspectOptions{})
	if err != nil || !state.Running {
		return err
	}
	return e.signalSession(ctx, exec.Container, exec.Session, syscall.SIGKILL)
}
