package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
)

// cancelGrace is how long a cancelled command may take to obey SIGTERM.
const cancelGrace = 2 * time.Second

type execRequest struct {
	command []string
	dir     string
	env     []string
	streams Streams
}

func (e *Engine) createExec(ctx context.Context, box Running, r execRequest) (string, error) {
	created, err := e.newExec(ctx, box.ID, client.ExecCreateOptions{
		Cmd: helper.Exec(r.dir, r.command), Env: r.env, WorkingDir: "/", DetachKeys: detachKeys,
		TTY: r.streams.TTY, AttachStdin: r.streams.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	return created.ID, fault.Engine("run a command in the sandbox", err)
}

// runExec starts a created exec and sees it to its end.
func (e *Engine) runExec(ctx context.Context, box Running, execID string, r execRequest, signals <-chan os.Signal) (Result, helper.Announcement, error) {
	if code, ended := endingSignal(signals); ended || ctx.Err() != nil {
		return Result{ExitCode: code}, helper.Announcement{}, context.Cause(ctx)
	}
	// An abandoned call could start a process that nobody then ends.
	attaching, cancel := CleanupContext(ctx)
	defer cancel()
	attached, err := e.startExec(attaching, box.ID, execID, r.streams.TTY)
	if err != nil {
		return Result{}, helper.Announcement{}, fault.Engine("run a command in the sandbox", err)
	}
	stdout, stderr := guardedOutput(r.streams.Stdout, r.streams.Stderr)
	heard := helper.NewExecOutput(stdout)
	p := &execProcess{e: e, box: box, id: execID, heard: heard, quiet: make(chan struct{})}
	filtered := r.streams
	filtered.Stdout, filtered.Stderr = heard, stderr

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	session, err := attachStreams(attached, filtered, func(_, _ uint) error {
		// The filter is no terminal, so the size is asked of what is behind it.
		size := r.streams.size()
		_, err := e.Client.ExecResize(ctx, execID, client.ExecResizeOptions{Height: size[0], Width: size[1]})
		return err
	})
	if err != nil {
		return Result{}, helper.Announcement{}, err
	}
	defer session.close()
	copied, output := session.output, make(chan error, 1)
	session.output = output
	go func() {
		output <- <-copied
		close(p.quiet)
	}()

	result, err := supervise(ctx, process{wait: p.wait, signal: p.signal}, session, signals, nil)
	if err != nil && !errors.Is(err, fault.ErrUnavailable) && !errors.Is(err, fault.ErrNotFound) {
		err = errors.Join(err, p.end(ctx))
	}
	if frozen(ctx) {
		session.close()
		p.abandon()
		return Result{}, helper.Announcement{}, context.Cause(ctx)
	} else if err != nil {
		return Result{}, helper.Announcement{}, err
	}
	if p.heard.Session == 0 {
		// The engine writes its own failure where the command's output would be.
		return Result{}, helper.Announcement{}, fmt.Errorf("the command did not start in %s (exit code %d): %s", box.Name, result.ExitCode, p.heard.Unannounced())
	}
	return result, p.heard.Announcement, nil
}

// execProcess is a started exec.
type execProcess struct {
	e     *Engine
	box   Running
	id    string
	heard *helper.ExecOutput
	// quiet is closed when its output has ended.
	quiet chan struct{}
}

// wait returns the exit code. The API cannot wait for an exec, but its output
// ends when it does, so the first question is nearly always the last.
func (p *execProcess) wait(ctx context.Context) (int, error) {
	select {
	case <-p.quiet:
	case <-ctx.Done():
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		state, err := p.e.Client.ExecInspect(ctx, p.id, client.ExecInspectOptions{})
		if err = fault.Engine("wait for the command", err); errors.Is(err, fault.ErrNotFound) {
			return 0, fmt.Errorf("%s was removed while the command ran (%w)", p.box.Name, err)
		} else if err != nil || !state.Running {
			return state.ExitCode, err
		}
		time.Sleep(pause)
	}
}

func (p *execProcess) signal(ctx context.Context, signal syscall.Signal) { _ = p.send(ctx, signal) }

// send signals the command's session, and returns once that has been done.
func (p *execProcess) send(ctx context.Context, signal syscall.Signal) error {
	select {
	case <-p.heard.Announced():
	case <-p.quiet:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.heard.Session == 0 {
		return nil
	}
	return p.e.signalSession(ctx, p.box.ID, p.heard.Session, signal)
}

// abandon leaves the command for the next one to end.
func (p *execProcess) abandon() {
	select {
	case <-p.heard.Announced():
		if err := p.e.abandonExec(p.id, abandonedExec{p.box.ID, p.heard.Session}); err != nil {
			p.e.Warn("%v", err)
		}
	default:
	}
}

// signalSession signals every process of a session in a container.
func (e *Engine) signalSession(ctx context.Context, container string, session int, signal syscall.Signal) error {
	created, err := e.newExec(ctx, container, client.ExecCreateOptions{Cmd: helper.Signal(signal, session), WorkingDir: "/", AttachStdout: true})
	if err != nil {
		return err
	}
	attached, err := e.startExec(ctx, container, created.ID, false)
	if err != nil {
		return err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	_, err = io.Copy(io.Discard, attached.Reader)
	return err
}

// end ends a command that nobody waits for any longer. SIGKILL follows even
// when it obeys, for the sake of its children.
func (p *execProcess) end(ctx context.Context) error {
	watchdogOf(ctx).keepChecking()
	ctx, release := detach(ctx)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if p.send(ctx, syscall.SIGTERM) == nil {
		waiting, cancel := context.WithTimeout(ctx, cancelGrace)
		defer cancel()
		_, _ = p.wait(waiting)
	}
	err := fault.Engine("end the command, which may still be running", p.send(ctx, syscall.SIGKILL))
	if errors.Is(err, fault.ErrNotFound) || errors.Is(err, fault.ErrConflict) {
		return nil // with the sandbox
	}
	return err
}
