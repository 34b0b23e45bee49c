package container

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/contract"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
)

const (
	// cloneLabel has the name of the private clone that a run works on.
	cloneLabel = "boxbuild.run.clone"
	// TaskLabel marks the container of a [Task].
	TaskLabel = "boxbuild.task"
)

// CloneBlueprint is [Engine.Blueprint] for a box that works on private clones, and so has no folder of the host.
func (e *Engine) CloneBlueprint(ctx context.Context, spec Spec, from []Folder, gw Gateway) (*Blueprint, error) {
	mounts := spec.Mounts
	spec.Mounts, spec.projects.cloned = nil, boxmounts.Folders(from).Sources()
	b, err := e.Blueprint(ctx, spec, nil, gw)
	if err != nil {
		return nil, err
	}
	for _, m := range mounts {
		b.warnf("%s is not mounted at %s, since a box with a private clone gets no folder of the host", m.Source, m.Target)
	}
	return b, nil
}

// A Task is a script of boxbuild's own that works on a volume. What a box has left
// there can make it run anything, so it has a box's isolation, and no network.
type Task struct {
	Spec Spec
	// Volume is mounted at the current folder, whatever its Target.
	Volume mount.Mount
	// Beside are further volumes, at their own targets.
	Beside  []mount.Mount
	Script  string
	Args    []string
	Streams Streams
}

// RunTask runs a task in a box of its own. If the script fails, the error has its words.
func (e *Engine) RunTask(ctx context.Context, task Task) error {
	const maxWords = 2000
	words := capture{limit: maxWords, dropRest: true}
	task.Spec.Network, task.Streams.Stderr = Network{Mode: NetworkNone}, &words
	result, err := e.watched(ctx, nil, func(ctx context.Context, _ <-chan os.Signal) (Result, error) {
		e.ReapOrphans(ctx)
		b, err := e.Blueprint(ctx, task.Spec, nil, Gateway{})
		if err != nil {
			return Result{}, err
		}
		opts := RunOptions{Command: Shell(task.Script, task.Args...), Streams: task.Streams}
		b.attachCommand(opts)
		// The entrypoint would put the project's programs first, and needs a state volume.
		b.Config.Entrypoint, b.Config.Cmd = opts.Command[:1], opts.Command[1:]
		b.Config.Env = append(b.Config.Env, "PATH=/usr/bin:/bin")
		b.Config.Labels[TaskLabel], b.Warnings = "1", nil
		task.Volume.Target = contract.Workspace
		b.Host.Mounts = append(append(b.Host.Mounts, task.Volume), task.Beside...)
		lease, err := e.newLease()
		if err != nil {
			return Result{}, err
		}
		return e.runLeased(ctx, lease, b, opts)
	})
	switch {
	case err != nil || result.ExitCode == 0:
		return err
	case result.OOMKilled:
		return fault.Invalid("git ran out of memory in the box; raise the limit, as in Limits.Memory=8g")
	}
	return fmt.Errorf("in the box: %s", cmp.Or(strings.TrimSpace(words.kept.String()), fmt.Sprint("exit code ", result.ExitCode)))
}
