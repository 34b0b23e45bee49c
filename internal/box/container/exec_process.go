package container

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// The scripts that act on a sandbox from inside come with the binary and not
// with the image, since a sandbox can be much older than the binary.
var (
	//go:embed inbox/announce.sh
	announceScript string
	//go:embed inbox/signal.sh
	signalScript string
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
		Cmd: plan.Shell(announceScript, append([]string{r.dir}, r.command...)...), Env: r.env, WorkingDir: "/", DetachKeys: detachKeys,
		TTY: r.streams.TTY, AttachStdin: r.streams.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	return created.ID, fault.Engine("run a command in the sandbox", err)
}

// runExec starts a created exec and sees it to its end.
func (e *Engine) runExec(ctx context.Context, box Running, execID string, r execRequest, signals <-chan os.Signal) (Result, announcement, error) {
	if code, ended := endingSignal(signals); ended || ctx.Err() != nil {
		return Result{ExitCode: code}, announcement{}, context.Cause(ctx)
	}
	// An abandoned call could start a process that nobody then ends.
	attaching, cancel := CleanupContext(ctx)
	defer cancel()
	attached, err := e.startExec(attaching, box.ID, execID, r.streams.TTY)
	if err != nil {
		return Result{}, announcement{}, fault.Engine("run a command in the sandbox", err)
	}
	stdout, stderr := guardedOutput(r.streams.Stdout, r.streams.Stderr)
	heard := &announcementFilter{out: stdout, done: make(chan struct{})}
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
		return Result{}, announcement{}, err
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
		return Result{}, announcement{}, context.Cause(ctx)
	} else if err != nil {
		return Result{}, announcement{}, err
	}
	if p.heard.pid == 0 {
		// The engine writes its own failure where the command's output would be.
		return Result{}, announcement{}, fmt.Errorf("the command did not start in %s (exit code %d): %s", box.Name, result.ExitCode, bytes.TrimSpace(p.heard.held))
	}
	return result, p.heard.announcement, nil
}

// execProcess is a started exec.
type execProcess struct {
	e     *Engine
	box   Running
	id    string
	heard *announcementFilter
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
	case <-p.heard.done:
	case <-p.quiet:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.heard.pid == 0 {
		return nil
	}
	return p.e.signalSession(ctx, p.box.ID, p.heard.pid, signal)
}

// abandon leaves the command for the next one to end.
func (p *execProcess) abandon() {
	select {
	case <-p.heard.done:
		if err := p.e.abandonExec(p.id, abandonedExec{p.box.ID, p.heard.pid}); err != nil {
			p.e.Warn("%v", err)
		}
	default:
	}
}

// signalSession signals every process of a session in a container.
func (e *Engine) signalSession(ctx context.Context, container string, session int, signal syscall.Signal) error {
	// By name, since macOS numbers some signals differently.
	command := plan.Shell(signalScript, strings.TrimPrefix(unix.SignalName(signal), "SIG"), strconv.Itoa(session))
	created, err := e.newExec(ctx, container, client.ExecCreateOptions{Cmd: command, WorkingDir: "/", AttachStdout: true})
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

// announcement is the first line of every exec, from announce.sh.
type announcement struct {
	pid      int
	oomKills int64
}

var announcementLine = regexp.MustCompile(`boxbuild-exec ([1-9][0-9]{0,8}) ([0-9]{1,18})\r?\n`)

// maxUnannounced bounds what can come before the announcement: a terminal's echo
// of early input, or the engine's complaint.
const maxUnannounced = 64 * units.KiB

// announcementFilter takes the announcement out of a command's output.
type announcementFilter struct {
	announcement
	// done is closed once the announcement has been read.
	done chan struct{}
	held []byte
	out  io.Writer
}

func (f *announcementFilter) Write(p []byte) (int, error) {
	if f.pid != 0 {
		return f.out.Write(p)
	}
	f.held = append(f.held, p...)
	at := announcementLine.FindSubmatchIndex(f.held)
	if at == nil {
		f.held = f.held[max(0, len(f.held)-maxUnannounced):]
		return len(p), nil
	}
	// The pattern admits only numbers that fit.
	f.pid, _ = strconv.Atoi(string(f.held[at[2]:at[3]]))
	f.oomKills, _ = strconv.ParseInt(string(f.held[at[4]:at[5]]), 10, 64)
	close(f.done)
	if rest := append(f.held[:at[0]], f.held[at[1]:]...); len(rest) > 0 {
		if _, err := f.out.Write(rest); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
