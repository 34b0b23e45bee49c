// Package work manages private clones: their records, their volumes and the boxes that fill and read them.
// Package clone has the git operations. Package runtime has the public API and its documentation.
package work

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// Clones manages the clones of one state folder.
type Clones struct{ engine *container.Engine }

// New returns the clones that are recorded in the engine's state folder.
func New(e *container.Engine) *Clones { return &Clones{e} }

func checkName(name string) error {
	if !container.PlainName.MatchString(name) {
		return fault.Invalid("%.140q cannot name a clone: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	return nil
}

// open returns the repository that holds dir.
func (c *Clones) open(ctx context.Context, dir string) (*clone.Repo, error) {
	repo, err := clone.Open(ctx, files.RealPath(dir))
	if err != nil {
		return nil, err
	}
	return repo, c.adopt(ctx, repo)
}

// find returns the record of a clone that must exist.
func (c *Clones) find(repository, name string) (*record, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	r, err := read(c.file(repository, name))
	if r == nil && err == nil {
		err = fault.Of(fault.ErrNotFound, "%s has no clone named %s; 'boxbuild work list' shows its clones", repository, name)
	}
	return r, err
}

var errGone = errors.New("its volume was removed outside boxbuild, as by 'docker volume prune'")

// locate checks that this engine has the clone's volume. It looks for the volume before
// it compares addresses, since one engine can have several.
func (c *Clones) locate(ctx context.Context, r *record) error {
	_, err := c.engine.Client.VolumeInspect(ctx, r.volume(), client.VolumeInspectOptions{})
	switch {
	case !errdefs.IsNotFound(err):
		return fault.Engine("find the clone "+r.Name, err)
	case r.Engine != c.engine.Client.Host():
		return fault.Of(fault.ErrConflict, "the clone %s is on the engine at %s; choose that one with DOCKER_HOST or a context", r.Name, r.Engine)
	}
	return fault.Of(fault.ErrNotFound, "the clone %s is gone: %w", r.Name, errGone)
}

// users reports whether a box runs on the clone, and whether a sandbox has it, running or not.
func (c *Clones) users(ctx context.Context, r *record) (running, held bool, err error) {
	list, err := c.engine.Client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("volume", r.volume())})
	for _, box := range list.Items {
		if box.Labels[container.TaskLabel] == "" {
			running, held = running || box.State == "running" || box.State == "paused", true
		}
	}
	return running, held, fault.Engine("list the boxes of the clone "+r.Name, err)
}

// task returns a task on the clone's volume.
func (r *record) task(script string, args []string, streams container.Streams, readOnly bool) container.Task {
	return container.Task{
		Box: r.Box, Script: script, Args: args, Streams: streams,
		Volumes:      []mounts.Mount{{Volume: true, Source: r.volume(), Target: contract.Workspace, ReadOnly: readOnly, NoCopy: readOnly}},
		VolumeLabels: map[string]string{labelRepository: r.Repository, labelName: r.Name},
	}
}

// runner runs package clone's scripts on the clone's volume.
func (c *Clones) runner(r *record, readOnly bool, beside ...mounts.Mount) clone.Runner {
	return func(ctx context.Context, script string, args []string, stdin io.Reader, stdout io.Writer) error {
		task := r.task(script, args, container.Streams{Stdin: stdin, Stdout: stdout}, readOnly)
		task.Volumes = append(task.Volumes, beside...)
		if !readOnly {
			c.forgetSurvey(r)
		}
		err := c.engine.RunTask(ctx, task)
		if errors.Is(err, fault.ErrImageNotFound) {
			// A clone outlives the image that made it, and every box has git.
			others, _ := (&images.Store{Engine: c.engine.Client}).List(ctx)
			if i := slices.IndexFunc(others, func(other images.Image) bool { return other.Box }); i >= 0 {
				task.Box.Image = others[i].Ref
				err = c.engine.RunTask(ctx, task)
			}
		}
		return err
	}
}

// ServiceLog is [container.Engine.ServiceLog] for a service that has run beside a clone.
func (c *Clones) ServiceLog(ctx context.Context, dir, name, service string, follow bool, w io.Writer) error {
	repo, err := c.open(ctx, dir)
	if err != nil {
		return err
	}
	r, err := c.find(repo.Dir, name)
	if err != nil {
		return err
	}
	return c.engine.ServiceLog(ctx, r.owner(), service, follow, w)
}
