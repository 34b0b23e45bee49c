package container

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// ExecOptions has the fields of runtime.ExecOptions, which explains them.
type ExecOptions struct {
	Command []string
	Env     map[string]string
	Dir     string
	InRepo  bool
	Streams Streams
	Signals <-chan os.Signal
	// Timeout is enforced by package sandbox.
	Timeout time.Duration
}

// Running is a container that takes commands.
type Running struct {
	ID string
	// Name is what messages call it.
	Name string
	// Memory is its limit, in bytes.
	Memory int64
	// Recorded is its name in the history. With none, a command is not recorded.
	Recorded string
}

// Exec runs a command in the container that find offers to try. Trying is how
// find learns that a container does not run after all, so it may try again.
func (e *Engine) Exec(ctx context.Context, opts ExecOptions, find func(ctx context.Context, try func(Running) error) error) (Result, error) {
	if len(opts.Command) == 0 {
		return Result{}, fault.Invalid("no command was given")
	}
	if slices.ContainsFunc(opts.Command, func(arg string) bool { return strings.Contains(arg, "\x00") }) {
		return Result{}, fault.Invalid("an argument holds a NUL byte, which no command line can carry")
	}
	if err := plan.ValidateEnv(opts.Env); err != nil {
		return Result{}, err
	}
	request := execRequest{
		command: append([]string{contract.Entrypoint}, opts.Command...), dir: opts.Dir,
		env: append(opts.Streams.env(), plan.Environ(opts.Env)...), streams: opts.Streams,
	}
	if !path.IsAbs(request.dir) {
		request.dir = path.Join(contract.Workspace, request.dir)
	}
	return e.watched(ctx, opts.Signals, func(ctx context.Context, signals <-chan os.Signal) (Result, error) {
		var box Running
		var execID string
		if code, err := unlessSignalled(ctx, signals, func(ctx context.Context) error {
			e.EndAbandonedExecs(ctx)
			return find(ctx, func(found Running) (err error) {
				box = found
				execID, err = e.createExec(ctx, box, request)
				return err
			})
		}); code != 0 || err != nil {
			return Result{ExitCode: code}, err
		}
		ended := e.recordExec(ctx, box, opts)
		result, before, err := e.runExec(ctx, box, execID, request, signals)
		ended(result, err)
		if err == nil && result.ExitCode == exitSignal+int(syscall.SIGKILL) {
			result.OOMKilled = e.killedForMemory(ctx, box, before.OOMKills)
		}
		return result, err
	})
}

// killedForMemory reports, and says, that a box has had more OOM kills than before.
func (e *Engine) killedForMemory(ctx context.Context, box Running, before int64) bool {
	ctx, cancel := context.WithTimeout(ctx, StopGrace)
	defer cancel()
	if now, err := e.Probe(ctx, box, []string{"true"}); err != nil || now.OOMKills <= before {
		return false
	}
	e.Warn("out of memory: the command was killed at the limit of %s of %s; create it with a larger %s",
		units.BytesSize(float64(box.Memory)), box.Name, fault.Field("Limits.Memory"))
	return true
}

// Probed is the outcome of one of boxbuild's own commands in a box.
type Probed struct {
	Output
	// OOMKills counts those since the box started.
	OOMKills int64
}

// Probe runs one of boxbuild's own commands, without the entrypoint.
func (e *Engine) Probe(ctx context.Context, box Running, command []string) (Probed, error) {
	return e.ProbeWith(ctx, box, command, nil)
}

// ProbeWith is Probe for a command that has an input.
func (e *Engine) ProbeWith(ctx context.Context, box Running, command []string, stdin io.Reader) (p Probed, err error) {
	p.Output, err = Capture(units.MiB, func(stdout, stderr io.Writer) (Result, error) {
		request := execRequest{command: command, dir: "/", env: []string{"LC_ALL=C"}, streams: Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}}
		execID, err := e.createExec(ctx, box, request)
		if err != nil {
			return Result{}, err
		}
		result, heard, err := e.runExec(ctx, box, execID, request, nil)
		p.OOMKills = heard.OOMKills
		return result, err
	})
	return p, err
}

func (e *Engine) execBare(ctx context.Context, id string, command []string) (execID string, attached client.ExecAttachResult, err error) {
	created, err := e.Client.ExecCreate(ctx, id, client.ExecCreateOptions{Cmd: command, AttachStdin: true, AttachStdout: true, AttachStderr: true})
	if err == nil {
		attached, err = e.Client.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	}
	return created.ID, attached, fault.Engine("run a command in the container", err)
}

// Converse is [Engine.Feed] for a command that lasts. talk gets its output, which ends with ctx too, and its input.
func (e *Engine) Converse(ctx context.Context, id string, command []string, talk func(io.Reader, io.Writer) error) error {
	_, attached, err := e.execBare(ctx, id, command)
	if err != nil {
		return err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	output, written := io.Pipe()
	defer func() { _ = output.Close() }()
	go func() {
		_, err := stdcopy.StdCopy(written, io.Discard, attached.Reader)
		_ = written.CloseWithError(err)
	}()
	return talk(output, attached.Conn)
}

// Feed runs a short command with an input, in a container that has no shell and is never paused.
func (e *Engine) Feed(ctx context.Context, id string, command []string, input []byte) error {
	ctx, cancel := context.WithTimeout(ctx, CleanupTimeout)
	defer cancel()
	execID, attached, err := e.execBare(ctx, id, command)
	if err != nil {
		return err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	// If these fail, the command has ended, and says why.
	_, _ = attached.Conn.Write(input)
	_ = attached.CloseWrite()
	output := text.Head{Limit: units.KiB}
	_, _ = stdcopy.StdCopy(&output, &output, attached.Reader)
	p := execProcess{e: e, box: Running{Name: "the container"}, id: execID, quiet: make(chan struct{})}
	close(p.quiet)
	code, err := p.wait(ctx)
	if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, output.Trimmed())
	}
	return err
}
