package warm

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

var (
	//go:embed copy.py
	program string
	//go:embed trees.py
	treesModule string
)

// loader runs those two, which are its first arguments, since a task has none of this machine's files.
const loader = `import sys, types
sys.modules["trees"] = types.ModuleType("trees")
exec(sys.argv.pop(1), vars(sys.modules["trees"]))
exec(sys.argv.pop(1))`

// An item is one folder for copy.py. Its Source and Target are mounts of the task.
type item struct {
	// Name is for the user.
	Name   string `json:"name"`
	Source string `json:"source"`
	Path   string `json:"path"`
	Target string `json:"target"`
	At     string `json:"at"`
	// Skip has shell patterns, relative to the folder.
	Skip []string `json:"skip"`
	// Mixed is for how many levels the names of logins and logs are skipped. With two, each subfolder is a tool's own.
	Mixed int `json:"mixed"`
	// InClone says that Target is the clone.
	InClone bool `json:"in_clone"`
	// OldRoot is the project's path that its scripts and links name, and NewRoot takes its place.
	OldRoot string `json:"old_root"`
	NewRoot string `json:"new_root"`
}

// settings hold for all of a job's items.
type settings struct {
	Disk  int64 `json:"disk"`
	Early bool  `json:"early"`
	// Setup is the folder with the lock of the workspace's setup. Records are copied if all else was.
	Setup   string `json:"setup"`
	Records *item  `json:"records"`
}

// A job is one task's share of a copy.
type job struct {
	items            []item
	sources, targets []mounts.Mount
	// labels has those of each target.
	labels []map[string]string
}

// source returns where the task has a volume or a folder, which it cannot change.
func (j *job) source(m mounts.Mount) string {
	i := slices.IndexFunc(j.sources, func(other mounts.Mount) bool { return other.Source == m.Source })
	if i < 0 {
		i = len(j.sources)
		m.Target, m.ReadOnly, m.NoCopy = fmt.Sprint("/mnt/source/", i), true, m.Volume
		j.sources = append(j.sources, m)
	}
	return j.sources[i].Target
}

// target returns where the task has a new volume. That is a slot, which lets any uid write to it.
func (j *job) target(volume string, labels map[string]string) string {
	i := slices.IndexFunc(j.targets, func(other mounts.Mount) bool { return other.Source == volume })
	if i < 0 {
		i = len(j.targets)
		j.targets = append(j.targets, mounts.Mount{Volume: true, Source: volume, Target: fmt.Sprint(contract.PrivateSlots, "/", i)})
		j.labels = append(j.labels, labels)
	}
	return j.targets[i].Target
}

// Run makes the box's volumes and fills them. A folder that cannot be copied is left out whole, with a warning.
// After an error the volumes are gone again. For a box that starts early, call [Copy.Resume] once it runs, and [Copy.End] after it.
//
// seed, unless it is the zero value, fills the clone. It runs in the same container, and at the same time.
func (c *Copy) Run(ctx context.Context, seed container.Task) (err error) {
	if c.to.Before != nil {
		if err := c.to.Before(); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.removeVolumes(ctx))
		}
	}()
	if len(c.services.items) > 0 {
		task := container.Task{Box: c.box.TaskBox}
		task.Box.User = plan.ImageUser
		if err := c.run(ctx, &c.services, settings{}, task); err != nil {
			return err
		}
	}
	s := settings{Early: c.box.Early}
	if c.existing[c.from.State] {
		const folder, portable = "/setup", "/setup/portable"
		state := c.own.source(mounts.Mount{Volume: true, Source: c.from.State})
		s.Setup = state + folder
		if !c.partial {
			s.Records = &item{Source: state, Path: portable, Target: c.own.target(c.to.State, c.to.Labels), At: portable}
		}
	}
	seed.Box = c.box.TaskBox
	if len(c.own.items) == 0 && seed.Script == "" {
		return nil
	} else if len(c.own.items) == 0 {
		return c.engine.RunTask(ctx, seed)
	}
	return c.run(ctx, &c.own, s, seed)
}

func (c *Copy) run(ctx context.Context, j *job, s settings, task container.Task) error {
	for i, m := range j.targets {
		if err := c.engine.CreateVolume(ctx, m.Source, c.to.Owner, j.labels[i]); err != nil {
			return err
		}
	}
	s.Disk = c.box.Disk
	args := []string{loader, treesModule, program, encode(s)}
	for _, next := range j.items {
		args = append(args, encode(next))
	}
	args = append(args, "--")
	if task.Script != "" {
		args = append(args, helper.Shell(task.Script, task.Args...)...)
	}
	task.Script, task.Args = `exec /usr/bin/python3 -IS -c "$@"`, args
	task.Volumes = slices.Concat(task.Volumes, j.sources, j.targets)

	taskCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	// Once the box can start, the task outlives ctx.
	defer context.AfterFunc(ctx, stop)()
	ended := make(chan error, 1)
	lines, output := io.Pipe()
	signals := make(chan os.Signal, 1)
	task.Streams.Stdout, task.Signals = output, signals
	go func() {
		ended <- c.engine.RunTask(taskCtx, task)
		_ = output.Close()
	}()
	reader := bufio.NewReader(lines)
	if !c.follow(reader) {
		defer stop()
		return <-ended
	}
	c.stop, c.ended, c.signals = stop, make(chan error, 1), signals
	go func() {
		// Its warnings wait, since the box may have the terminal.
		c.lateOutput, _ = io.ReadAll(reader)
		c.ended <- <-ended
	}()
	return nil
}

// Resume copies what a box that starts early was not kept waiting for. It can be called more than once.
func (c *Copy) Resume() {
	select {
	case c.signals <- syscall.SIGUSR1:
	default:
	}
}

// End waits for what is still being copied, and gives that up when ctx ends. It can be called more than once.
func (c *Copy) End(ctx context.Context) {
	if c.ended == nil {
		return
	}
	defer c.stop()
	defer context.AfterFunc(ctx, c.stop)()
	c.Resume() // The box may never have started.
	err := <-c.ended
	c.ended = nil
	c.follow(bufio.NewReader(bytes.NewReader(c.lateOutput)))
	if err != nil && ctx.Err() == nil {
		c.leftOut("uv's cache", err.Error())
	}
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // Plain data always encodes.
	return string(encoded)
}

// follow reads the program's output until it ends, or until the box can start early. It gives
// one warning for each reason, since a monorepo's folders may all fail alike.
func (c *Copy) follow(output *bufio.Reader) (early bool) {
	var left text.Groups
	for !early {
		line, err := output.ReadString('\n')
		if err != nil {
			break
		}
		switch fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); {
		case fields[0] == "ready":
			early = true
		case fields[0] == "waiting":
			c.engine.Warn("waiting for the box that is setting up %s, to start from its result", c.box.Workspace)
		case len(fields) == 3:
			left.Add(fields[2], fields[1])
		}
	}
	for reason, names := range left.All() {
		c.partial = true
		c.leftOut(text.Some(names), reason)
	}
	return early
}

func (c *Copy) leftOut(what, why string) {
	c.engine.Warn("this box got no copy of %s: %s", what, text.Clean(why))
}

// WarnOfFailure reports an error of Run, after which the box has started with nothing.
func (c *Copy) WarnOfFailure(err error) {
	c.leftOut("what the runs on "+c.box.Workspace+" have prepared", err.Error())
}

func (c *Copy) removeVolumes(ctx context.Context) error {
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	var names []string
	for _, m := range slices.Concat(c.own.targets, c.services.targets) {
		names = append(names, m.Source)
	}
	if err := c.engine.RemoveVolumes(ctx, c.box.Workspace, names); err != nil {
		return fmt.Errorf("%w: %w", errLeftovers, err)
	}
	return nil
}

var errLeftovers = errors.New("cannot remove an unfinished copy")

// CanDoWithout reports whether Run has failed in a way after which the box can start with nothing.
func CanDoWithout(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !errors.Is(err, errLeftovers) && !errors.Is(err, fault.ErrUnavailable)
}
