package container

import (
	"context"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

// A box is paused for a moment while it gets its covers back. An engine starts no command
// in it then, and a pause in the middle of such a start can leave Docker unable ever to
// resume it. So a lock keeps starts and pauses apart, across processes.

// maxExecStart is how long a command that has been started may hold off a pause.
const maxExecStart = 10 * time.Second

// lockBox waits for a box's lock, which starts share and a pause does not. Whoever waits
// holds a gate, so that a stream of starts cannot hold off a pause. If the lock cannot
// be taken, as on a full disk, the caller goes on without it.
func (e *Engine) lockBox(ctx context.Context, id string, pause bool) (release func()) {
	take := func(kind string) func() {
		// Boxes share a fixed number of files, so that none has to be removed.
		path := e.State.Path(state.PauseLocks, text.ShortHash(id)[:2]+kind)
		unlock, err := state.Lock{Path: path, Shared: !pause, KeepFile: true}.Wait(ctx)
		if err != nil {
			return func() {}
		}
		return unlock
	}
	openGate := take(".gate")
	defer openGate()
	return take(".lock")
}

func (e *Engine) newExec(ctx context.Context, id string, opts client.ExecCreateOptions) (client.ExecCreateResult, error) {
	defer e.lockBox(ctx, id, false)()
	// Docker can hear of a short pause after its end, and then takes the box for paused once more.
	for deadline := time.Now().Add(time.Second); ; {
		created, err := e.Client.ExecCreate(ctx, id, opts)
		if err == nil || !strings.Contains(err.Error(), "is paused") || time.Now().After(deadline) || !wait.For(ctx, 20*time.Millisecond) {
			return created, err
		}
	}
}

// startExec is for a command that writes or ends at once, which shows that it has started.
func (e *Engine) startExec(ctx context.Context, id, execID string, tty bool) (client.HijackedResponse, error) {
	defer e.lockBox(ctx, id, false)()
	attached, err := e.Client.ExecAttach(ctx, execID, client.ExecAttachOptions{TTY: tty})
	// Nothing pauses a box on a remote engine, whose connection may know no deadline.
	if err != nil || e.Client.Remote() {
		return attached.HijackedResponse, err
	}
	waiting, cancel := context.WithTimeout(ctx, maxExecStart)
	interrupted := make(chan struct{})
	context.AfterFunc(waiting, func() {
		defer close(interrupted)
		_ = attached.Conn.SetReadDeadline(time.Now())
	})
	_, _ = attached.Reader.Peek(1)
	cancel()
	<-interrupted
	_ = attached.Conn.SetReadDeadline(time.Time{})
	return attached.HijackedResponse, nil
}
