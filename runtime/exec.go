package runtime

import (
	"context"
	"os"
	"time"

	"boxbuild/internal/box/container"
)

// ExecOptions describes a command in a running box.
type ExecOptions struct {
	Command []string
	// Env is added to the sandbox's environment.
	Env map[string]string
	// Dir is the working folder. It is /workspace, or relative to that.
	Dir string
	// InRepo starts where a sandbox's Attach does, if Dir is empty: in its
	// repository, if it has exactly one.
	InRepo  bool
	Streams Streams
	// Signals are passed on to the command and all that it started. They are
	// killed if the command outlives a SIGTERM or SIGHUP by ten seconds, or gets
	// a third SIGINT.
	Signals <-chan os.Signal
	// Timeout, if set, ends the command as a cancelled context does, and then kills the
	// processes that it started with setsid too, unless they have dropped their environment.
	// The error matches [ErrTimeout], and the exit code is 124.
	Timeout time.Duration
}

func (o ExecOptions) internal() container.ExecOptions {
	return container.ExecOptions{
		Command: o.Command, Env: o.Env, Dir: o.Dir, InRepo: o.InRepo, Streams: container.Streams(o.Streams), Signals: o.Signals, Timeout: o.Timeout,
	}
}

// Output is what a command wrote, and how it ended.
type Output struct {
	Result
	Stdout, Stderr []byte
}

// RunningBox is the box of a run that has not ended.
type RunningBox struct {
	// ID is the container's name without "boxbuild-run-".
	ID        string
	Workspace string
	// Clone is the name of the private clone that it works on, or "".
	Clone   string
	Command string
	Created time.Time
}

// RunningBoxes lists the boxes of a workspace's runs, or for "" of all, oldest first.
func (e *Engine) RunningBoxes(ctx context.Context, workspace string) ([]RunningBox, error) {
	found, err := e.boxes.RunningBoxes(ctx, workspace)
	return convertSlice(found, func(box container.RunningBox) RunningBox { return RunningBox(box) }), err
}

// Exec runs a further command in the [RunningBox] with this id. It ends with the box.
func (e *Engine) Exec(ctx context.Context, id string, opts ExecOptions) (Result, error) {
	result, err := e.boxes.ExecInRun(ctx, id, opts.internal())
	return Result(result), err
}
