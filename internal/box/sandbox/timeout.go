package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
)

// ExitTimeout is the exit code of a command that ran out of time, as for timeout(1).
const ExitTimeout = 124

// execWithTimeout ends the command, and all that it started, after opts.Timeout.
func (s *Sandboxes) execWithTimeout(ctx context.Context, workspaceID string, opts container.ExecOptions) (container.Result, error) {
	setting := fault.Field("ExecOptions.Timeout")
	if opts.Timeout < 0 {
		return container.Result{}, fault.Invalid("%s cannot be negative; give a time, or 0 for no limit", setting)
	}
	mark, env := rand.Text(), map[string]string{}
	maps.Copy(env, opts.Env)
	env[helper.MarkVariable] = mark
	opts.Env = env

	timedOut := fault.Of(fault.ErrTimeout, "the command did not finish in %v, and was ended; to give it longer, raise %s", opts.Timeout, setting)
	limited, cancel := context.WithTimeoutCause(ctx, opts.Timeout, timedOut)
	defer cancel()
	var entered *container.Running
	result, err := s.exec(limited, workspaceID, opts, func(box *Sandbox) container.Running {
		entered = new(box.running())
		return *entered
	})
	// A call that comes before the command's start returns the context's error, and not its cause.
	if errors.Is(err, context.DeadlineExceeded) && errors.Is(context.Cause(limited), timedOut) {
		err = timedOut
	}
	if !errors.Is(err, timedOut) {
		return result, err
	}
	if entered != nil {
		err = errors.Join(err, s.killMarked(ctx, *entered, mark))
	}
	return container.Result{ExitCode: ExitTimeout}, err
}

func (s *Sandboxes) killMarked(ctx context.Context, box container.Running, mark string) error {
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	_, err := s.engine.Probe(ctx, box, helper.KillMarked(mark))
	if err == nil || errors.Is(err, fault.ErrNotFound) || errors.Is(err, fault.ErrConflict) {
		return nil // The sandbox may have ended, and the processes with it.
	}
	return fault.Errorf("some of its processes may still be running: %w", err)
}
