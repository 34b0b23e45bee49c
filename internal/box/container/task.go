package container

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// TaskLabel marks the container of a [Task].
const TaskLabel = "boxbuild.task"

// TaskBox is how a task is confined: like the last box that worked on its volume.
type TaskBox struct {
	Image   string      `json:"image"`
	User    plan.User   `json:"user"`
	Limits  plan.Limits `json:"limits"`
	Runtime string      `json:"runtime,omitempty"`
}

// A Task is a script of boxbuild's own that works on volumes. What a box has left
// there can make it run anything, so it has a box's isolation, and no network.
type Task struct {
	Box TaskBox
	// The script starts in /workspace. One of Volumes that is missing is made with VolumeLabels.
	Volumes      []mounts.Mount
	VolumeLabels map[string]string
	Script       string
	Args         []string
	Streams      Streams
	// Signals are passed on to the script's process group.
	Signals <-chan os.Signal
}

// RunTask runs a task in a box of its own. If the script fails, the error has its stderr.
func (e *Engine) RunTask(ctx context.Context, task Task) error {
	const maxStderr = 2000
	stderr := text.Head{Limit: maxStderr}
	task.Streams.Stderr = &stderr
	result, err := e.watched(ctx, task.Signals, func(ctx context.Context, signals <-chan os.Signal) (Result, error) {
		e.ReapOrphans(ctx)
		facts, err := e.Facts(ctx, task.Box.Runtime)
		if err != nil {
			return Result{}, err
		}
		r := &run{e: e, opts: RunOptions{Streams: task.Streams, Signals: signals}, plan: &plan.Plan{Box: task.container(facts)}}
		if r.lease, err = e.newLease(); err != nil {
			return Result{}, err
		}
		defer r.lease.Release()
		r.request = Request{
			Name: r.lease.Name(), Container: r.plan.Box, Streams: &task.Streams,
			Labels: map[string]string{TaskLabel: "1"}, VolumeLabels: task.VolumeLabels,
		}
		return r.execute(ctx)
	})
	switch {
	case err != nil || result.ExitCode == 0:
		return err
	case result.OOMKilled:
		return fault.Invalid("git or a copy ran out of memory in the box; raise the limit, as in %s", fault.Field("Limits.Memory").Is("8g"))
	}
	return fmt.Errorf("in the box: %s", cmp.Or(stderr.Trimmed(), fmt.Sprint("exit code ", result.ExitCode)))
}

func (task Task) container(facts engine.Facts) plan.Container {
	confinement, _ := plan.Confine(task.Box.Limits, task.Box.Runtime, facts)
	command := helper.Shell(task.Script, task.Args...)
	return plan.Container{
		Image: task.Box.Image, Hostname: plan.Hostname, User: task.Box.User, Dir: contract.Workspace,
		// The image's entrypoint would put the project's programs first, and needs a state volume.
		Entrypoint: command[:1], Command: command[1:], Env: []string{"PATH=/usr/bin:/bin"},
		Mounts: task.Volumes, Network: plan.NoNetwork, Hosts: []string{plan.OwnAddress}, Confinement: confinement,
	}
}
