package runtime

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
)

// The scripts that act on a sandbox from inside come with the binary and not
// with the image, since a sandbox can be much older than the binary.
var (
	//go:embed inbox/announce.sh
	announceScript string
	//go:embed inbox/signal.sh
	signalScript string
)

func shell(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", script, "boxbuild"}, args...)
}

// cancelGrace is how long a cancelled command may take to obey SIGTERM.
const cancelGrace = 2 * time.Second

type execRequest struct {
	command []string
	dir     string
	env     []string
	streams Streams
}

func (s *Sandboxes) createExec(ctx context.Context, box *Sandbox, r execRequest) (string, error) {
	created, err := s.engine.client.ExecCreate(ctx, box.ContainerID, client.ExecCreateOptions{
		Cmd: shell(announceScript, append([]string{r.dir}, r.command...)...), Env: r.env, WorkingDir: "/", DetachKeys: detachKeys,
		TTY: r.streams.TTY, AttachStdin: r.streams.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	return created.ID, engineError("run a command in the sandbox", err)
}

// runExec starts a created exec and sees it to its end.
func (s *Sandboxes) runExec(ctx context.Context, box *Sandbox, execID string, r execRequest, signals <-chan os.Signal) (Result, announcement, error) {
	if code, ended := endingSignal(signals); ended || ctx.Err() != nil {
		return Result{ExitCode: code}, announcement{}, context.Cause(ctx)
	}
	// An abandoned call could start a process that nobody then ends.
	attaching, cancel := cleanupContext(ctx)
	defer cancel()
	attached, err := s.engine.client.ExecAttach(attaching, execID, client.ExecAttachOptions{TTY: r.streams.TTY})
	if err != nil {
		return Result{}, announcement{}, engineError("run a command in the sandbox", err)
	}
	heard := &announcementFilter{out: outputWriter{r.streams.Stdout}, done: make(chan struct{})}
	p := &execProcess{s: s, box: box, id: execID, heard: heard, quiet: make(chan struct{})}
	filtered := r.streams
	filtered.Stdout = heard

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	session, err := attachStreams(attached.HijackedResponse, filtered, func(_, _ uint) error {
		// The filter is no terminal, so the size is asked of what is behind it.
		size := r.streams.size()
		_, err := s.engine.client.ExecResize(ctx, execID, client.ExecResizeOptions{Height: size[0], Width: size[1]})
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
	if err != nil {
		if !errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrNotFound) {
			err = errors.Join(err, p.end(ctx))
		}
		return Result{}, announcement{}, err
	}
	if p.heard.pid == 0 {
		// The engine writes its own failure where the command's output would be.
		return Result{}, announcement{}, fmt.Errorf("the command did not start in sandbox %q (exit code %d): %s", box.WorkspaceID, result.ExitCode, bytes.TrimSpace(p.heard.held))
	}
	return result, p.heard.announcement, nil
}

// execProcess is a started exec.
type execProcess struct {
	s     *Sandboxes
	box   *Sandbox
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
		state, err := p.s.engine.client.ExecInspect(ctx, p.id, client.ExecInspectOptions{})
		if err = engineError("wait for the command", err); errors.Is(err, ErrNotFound) {
			return 0, fmt.Errorf("sandbox %q was removed while the command ran (%w)", p.box.WorkspaceID, err)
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
	// By name, since macOS numbers some signals differently.
	command := shell(signalScript, strings.TrimPrefix(unix.SignalName(signal), "SIG"), strconv.Itoa(p.heard.pid))
	created, err := p.s.engine.client.ExecCreate(ctx, p.box.ContainerID, client.ExecCreateOptions{Cmd: command, WorkingDir: "/", AttachStdout: true})
	if err != nil {
		return err
	}
	attached, err := p.s.engine.client.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if p.send(ctx, syscall.SIGTERM) == nil {
		waiting, cancel := context.WithTimeout(ctx, cancelGrace)
		defer cancel()
		_, _ = p.wait(waiting)
	}
	err := engineError("end the command, which may still be running", p.send(ctx, syscall.SIGKILL))
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) {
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

// probed is the outcome of one of boxbuild's own commands in a sandbox.
type probed struct {
	announcement
	code           int
	stdout, stderr string
}

func (s *Sandboxes) probe(ctx context.Context, box *Sandbox, command []string) (probed, error) {
	stdout, stderr := capture{limit: units.MiB}, capture{limit: units.MiB}
	request := execRequest{command: command, dir: "/", env: []string{"LC_ALL=C"}, streams: Streams{Stdout: &stdout, Stderr: &stderr}}
	execID, err := s.createExec(ctx, box, request)
	if err != nil {
		return probed{}, err
	}
	result, heard, err := s.runExec(ctx, box, execID, request, nil)
	return probed{heard, result.ExitCode, stdout.kept.String(), stderr.kept.String()}, err
}
