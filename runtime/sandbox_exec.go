package runtime

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/docker/go-units"
)

//go:embed inbox/attach.sh
var attachScript string

// ExecOptions describes a command in a running sandbox.
type ExecOptions struct {
	Command []string
	// Env is added to the sandbox's environment.
	Env map[string]string
	// Dir is the working folder. It is /workspace, or relative to that.
	Dir     string
	Streams Streams
	// Signals are passed on to the command and all that it started. They are
	// killed if the command outlives a SIGTERM or SIGHUP by ten seconds, or gets
	// a third SIGINT.
	Signals <-chan os.Signal
}

// Exec runs a command in a running sandbox, and streams its output. A command
// that fails is a Result and no error.
//
// Cancelling ctx ends the command and all that it started: SIGTERM, and after
// two seconds SIGKILL. Only a process that left with setsid stays.
func (s *Sandboxes) Exec(ctx context.Context, workspaceID string, opts ExecOptions) (Result, error) {
	if len(opts.Command) == 0 {
		return Result{}, invalidf("no command was given")
	}
	if slices.ContainsFunc(opts.Command, func(arg string) bool { return strings.Contains(arg, "\x00") }) {
		return Result{}, invalidf("an argument holds a NUL byte, which no command line can carry")
	}
	if err := (Spec{Env: opts.Env}).Validate(); err != nil {
		return Result{}, err
	}
	request := execRequest{command: append([]string{entrypoint}, opts.Command...), dir: opts.Dir, env: opts.Streams.env(), streams: opts.Streams}
	if !path.IsAbs(request.dir) {
		request.dir = path.Join(workspacePath, request.dir)
	}
	for _, key := range slices.Sorted(maps.Keys(opts.Env)) {
		request.env = append(request.env, key+"="+opts.Env[key])
	}

	var box *Sandbox
	var execID string
	if code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) (err error) {
		box, execID, err = s.prepareExec(ctx, workspaceID, request)
		return err
	}); code != 0 || err != nil {
		return Result{ExitCode: code}, err
	}

	result, before, err := s.runExec(ctx, box, execID, request, opts.Signals)
	if err == nil && result.ExitCode == exitSignal+int(syscall.SIGKILL) {
		asking, cancel := context.WithTimeout(ctx, stopGrace)
		defer cancel()
		after, err := s.probe(asking, box, []string{"true"})
		result.OOMKilled = err == nil && after.oomKills > before.oomKills
	}
	if result.OOMKilled {
		s.engine.warn("out of memory: the command was killed at the limit of %s of sandbox %q; create it with a larger --memory",
			units.BytesSize(float64(box.Limits.Memory)), workspaceID)
	}
	return result, err
}

// prepareExec creates an exec in a workspace's sandbox, or says why it cannot.
func (s *Sandboxes) prepareExec(ctx context.Context, workspaceID string, request execRequest) (box *Sandbox, execID string, err error) {
	// The record is taken at its word first, which saves a call to the engine.
	if box, err = s.recorded(ctx, workspaceID); err != nil {
		return nil, "", err
	}
	if box != nil && box.Running {
		if execID, err = s.createExec(ctx, box, request); err == nil {
			return box, execID, nil
		}
	}
	_, err = s.change(ctx, workspaceID, func(settled *Sandbox) (_ *Sandbox, err error) {
		if box = settled; !box.Running {
			return nil, notRunning(box)
		}
		execID, err = s.createExec(ctx, box, request)
		return box, err
	})
	return box, execID, err
}

// MaxOutput is how many bytes of each stream [Sandboxes.Output] keeps.
const MaxOutput = 16 * units.MiB

// Output is what a command wrote, and how it ended.
type Output struct {
	Result
	Stdout, Stderr []byte
}

// Output is Exec with the output captured, in place of opts.Streams' writers. A
// command that writes more than [MaxOutput] to a stream is ended, and what was
// kept comes with an error that matches [ErrOutputLimit].
func (s *Sandboxes) Output(ctx context.Context, workspaceID string, opts ExecOptions) (Output, error) {
	stdout, stderr := capture{limit: MaxOutput}, capture{limit: MaxOutput}
	opts.Streams.Stdout, opts.Streams.Stderr = &stdout, &stderr
	result, err := s.Exec(ctx, workspaceID, opts)
	if errors.Is(err, ErrOutputLimit) {
		err = errorOf(ErrOutputLimit, "the command was ended for writing more than %d MiB to one stream; stream its output, or send it to a file", MaxOutput/units.MiB)
	}
	return Output{result, stdout.kept.Bytes(), stderr.kept.Bytes()}, err
}

// capture keeps up to limit bytes, and fails beyond that.
type capture struct {
	kept  bytes.Buffer
	limit int
}

func (c *capture) Write(p []byte) (int, error) {
	n, _ := c.kept.Write(p[:min(len(p), c.limit-c.kept.Len())])
	if n < len(p) {
		return n, ErrOutputLimit
	}
	return n, nil
}

// AttachOptions connects a terminal to opencode.
type AttachOptions struct {
	// Stdin and Stdout are the terminal, as in [Streams].
	Stdin  io.Reader
	Stdout io.Writer
	// Dir is the project's folder, as in [ExecOptions]. The default is the
	// sandbox's repository if it has exactly one, and otherwise /workspace.
	Dir string
	// Args are for `opencode attach`, such as "--session", ID. With none, it
	// shows the last session.
	Args []string
	// Env is added to the TUI's environment, for TERM and its like.
	Env map[string]string
	// Signals are passed on to the TUI, as in [ExecOptions].
	Signals <-chan os.Signal
}

// Attach shows opencode's TUI until it is left or ctx ends. The agent itself is
// a server in the sandbox, started by the first Attach, which goes on working
// with no terminal. A later Attach takes over from an earlier one.
func (s *Sandboxes) Attach(ctx context.Context, workspaceID string, opts AttachOptions) (Result, error) {
	if opts.Stdin == nil || opts.Stdout == nil {
		return Result{}, invalidf("opencode's TUI needs a terminal's input and output")
	}
	box, err := s.recorded(ctx, workspaceID)
	if err != nil {
		return Result{}, err
	}
	if box != nil && len(box.Repos) == 1 {
		opts.Dir = cmp.Or(opts.Dir, box.Repos[0].Name)
	}
	return s.Exec(ctx, workspaceID, ExecOptions{
		Command: shell(attachScript, opts.Args...), Env: opts.Env, Dir: opts.Dir,
		Streams: Streams{Stdin: opts.Stdin, Stdout: opts.Stdout, TTY: true}, Signals: opts.Signals,
	})
}
