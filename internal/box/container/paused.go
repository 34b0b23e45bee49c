package container

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/moby/client"
)

// A box is paused for a moment while it gets its covers back. An engine starts no command
// in it then, and a pause in the middle of such a start can leave Docker unable ever to
// resume it. So starts and pauses take turns, across processes.

// maxExecStart is how long a command that has been started may hold off a pause.
const maxExecStart = 10 * time.Second

// takeTurn waits for a box's lock, which starts share and a pause does not. Whoever waits
// holds a gate, so that a stream of starts cannot hold off a pause. Where the lock cannot
// be had, as on a full disk, it is done without.
func (e *Engine) takeTurn(ctx context.Context, id string, pause bool) (release func()) {
	dir := filepath.Join(e.StateDir, "pauses-v1")
	_ = os.MkdirAll(dir, 0o700)
	take := func(kind string) *flock.Flock {
		// Boxes share a fixed number of files, so that none has to be removed.
		lock := flock.New(filepath.Join(dir, ShortHash(id)[:2]+kind))
		if pause {
			_, _ = lock.TryLockContext(ctx, time.Millisecond)
		} else {
			_, _ = lock.TryRLockContext(ctx, 10*time.Millisecond)
		}
		return lock
	}
	gate := take(".gate")
	defer func() { _ = gate.Close() }()
	lock := take(".lock")
	return func() { _ = lock.Close() }
}

func (e *Engine) newExec(ctx context.Context, id string, opts client.ExecCreateOptions) (client.ExecCreateResult, error) {
	defer e.takeTurn(ctx, id, false)()
	return e.Client.ExecCreate(ctx, id, opts)
}

// startExec is for a command that writes or ends at once, which shows that it has started.
func (e *Engine) startExec(ctx context.Context, id, execID string, tty bool) (client.HijackedResponse, error) {
	defer e.takeTurn(ctx, id, false)()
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
