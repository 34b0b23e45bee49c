package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// exitKilled is the exit code of an exec whose container has ended.
const exitKilled = 137

// setUp runs a running sandbox's steps, and lets its command begin. It does not hold the sandbox's
// lock, so that a stop need not wait for an install. A sandbox whose setup does not finish is stopped,
// if started says that this process started it.
func (s *Sandboxes) setUp(ctx context.Context, box Sandbox, p *plan.Plan, opts StartOptions, started bool) (Sandbox, error) {
	var tail text.Tail
	output, command := io.Writer(&tail), p.Setup.Once()
	if opts.SetupOutput != nil {
		output = opts.SetupOutput
	}
	if opts.NoSetup {
		command = helper.SkipSetup()
	}
	exec := container.ExecOptions{Command: command, Streams: container.Streams{Stdout: output, Stderr: output}}
	result, err := s.exec(ctx, box.WorkspaceID, exec, (*Sandbox).unrecorded)
	if err == nil && result.ExitCode == 0 || errors.Is(err, fault.ErrUnavailable) {
		return box, err
	}
	if err == nil && result.ExitCode == exitKilled {
		// A short command can end the sandbox before the exec that let it begin has exited.
		if now, err := s.current(ctx, box.WorkspaceID); err == nil && now != nil && !now.Running {
			return *now, nil
		}
	}
	if err == nil {
		err = fault.Of(fault.ErrSetup, "the setup of sandbox %q failed; to start it without, pass %s%s", box.WorkspaceID, fault.Field("StartOptions.NoSetup"), tail.Lines())
	}
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	now, stopErr := s.change(ctx, box.WorkspaceID, func(now *Sandbox) (*Sandbox, error) {
		if !started || !sameRun(&box, now) {
			return now, nil
		}
		defer s.guardEnd(now)
		return s.stop(ctx, now, intent{Event: EventError, Reason: fmt.Sprintf("its setup did not finish: %.*s", maxReason, s.engine.Namer.Error(err))}, 0)
	})
	return now, errors.Join(err, stopErr)
}
