package container

import (
	"context"
	"strings"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// A box is paused for a moment while it gets its covers back, and an engine
// starts no command in it then. So commands wait.
const (
	maxPause = 20 * time.Second
	// refusalPatience is how long an exec that has been started may take to say that it was refused.
	refusalPatience = 2 * time.Second
)

// saysPaused reads a refusal by the engine or by its runtime, which has no status of its own.
func saysPaused(words string) bool {
	return strings.Contains(words, "is paused") || strings.Contains(words, "already paused") || strings.Contains(words, "in a paused")
}

func isPaused(err error) bool { return err != nil && saysPaused(err.Error()) }

func (e *Engine) newExec(ctx context.Context, id string, opts client.ExecCreateOptions) (client.ExecCreateResult, error) {
	for deadline := time.Now().Add(maxPause); ; {
		created, err := e.Client.ExecCreate(ctx, id, opts)
		// Podman says only that the container does not run.
		paused := isPaused(err) || err != nil && e.Client.Podman() && e.state(ctx, id) == api.StatePaused
		if !paused || time.Now().After(deadline) || !Rest(ctx, 20*time.Millisecond) {
			return created, err
		}
	}
}

// attachExec starts an exec of createExec, or a new one if the box was paused in between.
// An engine writes that where the announcement would be, before any input has been sent.
func (e *Engine) attachExec(ctx context.Context, box Running, execID string, r execRequest) (string, client.HijackedResponse, error) {
	for deadline := time.Now().Add(maxPause); ; {
		attached, err := e.Client.ExecAttach(ctx, execID, client.ExecAttachOptions{TTY: r.streams.TTY})
		paused := isPaused(err)
		// Nothing pauses a box on a remote engine, whose connection may know no deadline.
		if err == nil && !e.Client.Remote() && attached.Conn.SetReadDeadline(time.Now().Add(refusalPatience)) == nil {
			const pastTheFrameHeader = 9
			_, _ = attached.Reader.Peek(pastTheFrameHeader)
			first, _ := attached.Reader.Peek(attached.Reader.Buffered())
			paused = saysPaused(string(first)) && !announcementLine.Match(first)
			_ = attached.Conn.SetReadDeadline(time.Time{})
		}
		if !paused || time.Now().After(deadline) {
			return execID, attached.HijackedResponse, err
		} else if err == nil {
			attached.Close()
		}
		if execID, err = e.createExec(ctx, box, r); err != nil {
			return "", client.HijackedResponse{}, err
		}
	}
}

// state is "" if the engine does not tell.
func (e *Engine) state(ctx context.Context, id string) api.ContainerState {
	found, err := e.Client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil || found.Container.State == nil {
		return ""
	}
	return found.Container.State.Status
}
