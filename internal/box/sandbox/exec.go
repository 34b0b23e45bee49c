package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/client"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
)

// Exec runs a command in a running sandbox, and streams its output.
func (s *Sandboxes) Exec(ctx context.Context, workspaceID string, opts container.ExecOptions) (container.Result, error) {
	if opts.Timeout != 0 {
		return s.execWithTimeout(ctx, workspaceID, opts)
	}
	return s.exec(ctx, workspaceID, opts, (*Sandbox).running)
}

func (s *Sandboxes) exec(ctx context.Context, workspaceID string, opts container.ExecOptions, running func(*Sandbox) container.Running) (container.Result, error) {
	if opts.InRepo && opts.Dir == "" {
		box, err := s.recorded(ctx, workspaceID)
		if err != nil {
			return container.Result{}, err
		}
		if box != nil && len(box.Repos) == 1 {
			opts.Dir = box.Repos[0].Name
		}
	}
	var entered *Sandbox
	result, err := s.engine.Exec(ctx, opts, func(ctx context.Context, try func(container.Running) error) error {
		enter := func(box *Sandbox) error {
			if err := s.ensureKeeper(ctx, box, &StartOptions{}, false); err != nil {
				return err
			}
			entered = box
			return try(running(box))
		}
		// The record is trusted first, which saves a call to the engine.
		box, err := s.recorded(ctx, workspaceID)
		if err != nil || box != nil && box.Running && enter(box) == nil {
			return err
		}
		_, err = s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
			if !box.Running {
				return nil, notRunning(box)
			}
			return box, enter(box)
		})
		return err
	})
	if entered != nil && (err != nil || result.ExitCode != 0) {
		if reason := s.keeperReason(entered); reason != "" {
			return result, fault.Of(fault.ErrUnguarded, "%s: %s", entered.running().Name, reason)
		}
	}
	return result, err
}

func (box *Sandbox) running() container.Running {
	return container.Running{ID: box.ContainerID, Name: fmt.Sprintf("sandbox %q", box.WorkspaceID), Memory: box.Limits.Memory, Recorded: box.ID}
}

// unrecorded is for boxbuild's own commands, which the history does not list.
func (box *Sandbox) unrecorded() container.Running {
	running := box.running()
	running.Recorded = ""
	return running
}

// MaxOutput is how many bytes of each stream Output keeps.
const MaxOutput = 16 * units.MiB

// Output is Exec with the output captured, in place of opts.Streams' writers.
func (s *Sandboxes) Output(ctx context.Context, workspaceID string, opts container.ExecOptions) (container.Output, error) {
	output, err := container.Capture(MaxOutput, func(stdout, stderr io.Writer) (container.Result, error) {
		opts.Streams.Stdout, opts.Streams.Stderr = stdout, stderr
		return s.Exec(ctx, workspaceID, opts)
	})
	if errors.Is(err, fault.ErrOutputLimit) {
		err = fault.Of(fault.ErrOutputLimit, "the command was ended for writing more than %d MiB to one stream; stream its output, or send it to a file", MaxOutput/units.MiB)
	}
	return output, err
}

// AttachOptions is documented as runtime.AttachOptions.
type AttachOptions struct {
	Stdin   io.Reader
	Stdout  io.Writer
	Dir     string
	Args    []string
	Env     map[string]string
	Signals <-chan os.Signal
}

// Attach shows the agent's TUI until it is left or ctx ends.
func (s *Sandboxes) Attach(ctx context.Context, workspaceID string, opts AttachOptions) (container.Result, error) {
	if opts.Stdin == nil || opts.Stdout == nil {
		return container.Result{}, fault.Invalid("the agent's TUI needs a terminal's input and output")
	}
	row, err := s.agent(ctx, workspaceID)
	if err != nil {
		return container.Result{}, err
	}
	if err := s.recordAttach(ctx, workspaceID, append([]string{row.Command}, opts.Args...), opts.Env); err != nil {
		return container.Result{}, err
	}
	defer func() {
		if box, _ := s.recorded(ctx, workspaceID); box != nil {
			s.engine.WarnOfLoss(ctx, box.ID)
		}
	}()
	return s.exec(ctx, workspaceID, container.ExecOptions{
		Command: row.AttachCommand(opts.Args), Env: opts.Env, Dir: opts.Dir, InRepo: true,
		Streams: container.Streams{Stdin: opts.Stdin, Stdout: opts.Stdout, TTY: true}, Signals: opts.Signals,
	}, (*Sandbox).unrecorded) // The attach has its own history entry.
}

// agent reads the labels that a sandbox's container has from its image. Where
// there is no container, Exec reports the error.
func (s *Sandboxes) agent(ctx context.Context, workspaceID string) (agent.Agent, error) {
	if err := checkWorkspaceID(workspaceID); err != nil {
		return agent.Agent{}, err
	}
	found, err := s.engine.Client.ContainerInspect(ctx, s.containerName(workspaceID), client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return agent.Default, nil
	} else if err != nil {
		return agent.Agent{}, fault.Engine("inspect the sandbox", err)
	}
	return agent.FromLabels(found.Container.Config.Labels)
}
