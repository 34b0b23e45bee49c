package work

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
)

// A volume is the [place] of a clone on an engine.
type volume struct {
	c *Clones
	r *record
	// beside is also mounted for each script.
	beside []mounts.Mount
}

func (c *Clones) volumeOf(r *record, beside ...mounts.Mount) volume { return volume{c, r, beside} }

func (v volume) unused() bool { return v.r.Start == "" }

func (v volume) unfinished() string {
	if v.r.Start != "" {
		return ""
	}
	return fmt.Sprintf("'boxbuild run --clone %s'", v.r.Name)
}

// locate looks for the volume before it compares addresses, since one engine can have several.
func (v volume) locate(ctx context.Context) error {
	if err := v.c.connect(ctx); err != nil {
		return err
	}
	r, engine := v.r, v.c.engine.Client
	_, err := engine.VolumeInspect(ctx, r.volume(), client.VolumeInspectOptions{})
	switch {
	case !errdefs.IsNotFound(err):
		return fault.Engine("find the clone "+r.Name, err)
	case r.Engine != engine.Host() && !v.unused():
		return elsewhere{fault.Of(fault.ErrConflict, "the clone %s is on the engine at %s; choose that one with DOCKER_HOST or a context", r.Name, r.Engine)}
	}
	return fault.Of(fault.ErrNotFound, "the clone %s %w: its volume was removed outside boxbuild, as by 'docker volume prune'", r.Name, errGone)
}

// users reports whether a box runs on the clone, and whether a sandbox has it, running or not.
func (v volume) users(ctx context.Context) (running, held bool, err error) {
	list, err := v.c.engine.Client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("volume", v.r.volume())})
	for _, box := range list.Items {
		if box.Labels[container.TaskLabel] == "" {
			running, held = running || box.State == "running" || box.State == "paused", true
		}
	}
	return running, held, fault.Engine("list the boxes of the clone "+v.r.Name, err)
}

func (v volume) running(ctx context.Context) (bool, error) {
	running, _, err := v.users(ctx)
	return running, err
}

func (v volume) checkFree(ctx context.Context) error {
	// A run that was killed must not count as still running.
	v.c.engine.ReapOrphans(ctx)
	_, held, err := v.users(ctx)
	if err == nil && held {
		return inUse(v.r)
	}
	return err
}

// task returns a task on the clone's volume.
func (r *record) task(script string, args []string, streams container.Streams, a access) container.Task {
	return container.Task{
		Box: r.Box, Script: script, Args: args, Streams: streams,
		Volumes:      []mounts.Mount{{Volume: true, Source: r.volume(), Target: contract.Workspace, ReadOnly: a == readOnly, NoCopy: a == readOnly}},
		VolumeLabels: map[string]string{labelRepository: r.Repository, labelName: r.Name},
	}
}

func (v volume) runner(a access) clone.Runner {
	engine := v.c.engine
	return func(ctx context.Context, script string, args []string, stdin io.Reader, stdout io.Writer) error {
		task := v.r.task(script, args, container.Streams{Stdin: stdin, Stdout: stdout}, a)
		task.Volumes = append(task.Volumes, v.beside...)
		if a == writable {
			v.c.forgetSurvey(v.r)
		}
		err := engine.RunTask(ctx, task)
		if errors.Is(err, fault.ErrImageNotFound) {
			// A clone outlives the image that made it, and every box has git.
			if other := (&images.Store{Engine: engine.Client}).NewestBox(ctx); other != "" {
				task.Box.Image = other
				err = engine.RunTask(ctx, task)
			}
		}
		return err
	}
}

// close has nothing to end, since each script has a container of its own.
func (volume) close(context.Context) {}

func (v volume) remove(ctx context.Context) error {
	if err := v.removeFiles(ctx); err != nil {
		return err
	}
	return v.c.engine.RemoveState(ctx, v.r.owner())
}

func (v volume) removeFiles(ctx context.Context) error {
	err := v.c.engine.RemoveVolume(ctx, v.r.volume())
	if errdefs.IsConflict(err) {
		return inUse(v.r)
	}
	return fault.Engine("remove the clone "+v.r.Name, err)
}
