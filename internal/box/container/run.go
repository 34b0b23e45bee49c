package container

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

// runLabel marks the container of a run. Its value is the workspace's path.
const runLabel = "boxbuild.run"

// RunOptions describes one command in a box of its own.
type RunOptions struct {
	Spec Spec
	// Workspace is mounted at /workspace, and found as by [FindWorkspace].
	Workspace string
	// Dir is the folder in which the command starts, relative to the workspace. With
	// no Workspace either, it is the current folder if the workspace holds that.
	Dir string
	// Clone names a private clone of the workspace's repository, which the box gets in
	// its place. The first run with a name makes the clone, and later ones continue it.
	Clone string
	// Command defaults to the image's own, which is the agent.
	Command []string
	Streams Streams
	// Gateway serves Spec.Network for as long as the command runs.
	Gateway Gateway
	// Signals are passed on to the command's process group. The box is killed if
	// it outlives a SIGTERM or SIGHUP by ten seconds, or gets a third SIGINT.
	Signals <-chan os.Signal
}

// Result is how a command ended.
type Result struct {
	// ExitCode follows the shell: 126 for a command that cannot be run, 127 for
	// one that is not found, and 128 plus the number of a fatal signal.
	ExitCode int
	// OOMKilled says that the memory limit killed a process of the box, which
	// need not have been the command itself.
	OOMKilled bool
}

// A CloneOpener mounts a workspace's private clone, and returns the owner of that clone's state.
type CloneOpener func(ctx context.Context, b *Blueprint, from Folder, name string) (owner string, err error)

// Run runs one command in a new box, and removes the box. It calls open for RunOptions.Clone.
func (e *Engine) Run(ctx context.Context, opts RunOptions, open CloneOpener) (Result, error) {
	return e.watched(ctx, opts.Signals, func(ctx context.Context, signals <-chan os.Signal) (Result, error) {
		opts.Signals = signals
		return e.run(ctx, opts, open)
	})
}

func (e *Engine) run(ctx context.Context, opts RunOptions, open CloneOpener) (result Result, err error) {
	workspace, err := FindWorkspace(opts.Workspace)
	if err != nil {
		return Result{}, err
	}
	opts.Gateway.forRun = true
	var b *Blueprint
	var owner string
	folder := Folder{Source: workspace, Target: contract.Workspace}
	if code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) (err error) {
		// First, since an orphan may hold the ports that this run asks for.
		e.ReapOrphans(ctx)
		if opts.Clone == "" {
			if b, err = e.Blueprint(ctx, opts.Spec, []Folder{folder}, opts.Gateway); err == nil {
				owner, err = e.ClaimState(workspace)
			}
		} else if b, err = e.CloneBlueprint(ctx, opts.Spec, []Folder{folder}, opts.Gateway); err == nil {
			owner, err = open(ctx, b, folder, opts.Clone)
		}
		return err
	}); code != 0 || err != nil {
		return Result{ExitCode: code}, err
	}
	b.forRun(workspace, owner, opts)
	if err := b.startIn(workspace, opts); err != nil {
		return Result{}, err
	}
	if b.services, err = e.PlanServices(ctx, b, owner); err != nil {
		return Result{}, err
	}

	egress := b.egress
	egress.holdCommand(b.Config)
	if err := egress.open(e.Namer); err != nil {
		return Result{}, err
	}
	defer egress.close()

	lease, err := e.newLease()
	if err != nil {
		return Result{}, err
	}
	release, err := e.History().Hold(lease.name)
	if err == nil {
		defer release()
		b.entry = b.runEntry(lease.name, workspace, owner, opts)
		err = e.BeginRecording(ctx, b.entry)
	}
	if err != nil {
		lease.release(true)
		return Result{}, err
	}
	defer func() { e.endRun(ctx, b, lease, result, err) }()
	var trimming sync.WaitGroup
	trimming.Go(e.History().TrimIfDue)
	defer trimming.Wait()

	if opts.Clone == "" {
		guard, err := e.Guard(b, lease.name, lease.lock.Path())
		if err != nil {
			lease.release(true)
			return Result{}, err
		}
		defer e.EndGuard("", lease.name, guard.End)
		b.guard, b.keeper = guard, e.NewKeeper(guard, Folders(b.Mounts), b.hiding.finder, b.hiding.covers)
	}

	result, err = e.runLeased(ctx, lease, b, opts)
	err = e.closeKeeper(b, err)
	if result.OOMKilled {
		limit := b.Spec.Limits.WithDefaults().Memory
		e.Warn("out of memory: a process in the box was killed at the limit of %s; raise it, as in Limits.Memory=%dg",
			units.BytesSize(float64(limit)), (2*limit+units.GiB-1)/units.GiB)
	}
	if summary := egress.summary(); summary != "" {
		e.Warn("%s", summary)
	}
	return result, err
}

// runLeased makes, runs and removes the container, and releases the lease.
func (e *Engine) runLeased(ctx context.Context, lease *lease, b *Blueprint, opts RunOptions) (Result, error) {
	var id string
	code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) (err error) {
		if id, err = e.createWithCheckpoint(ctx, lease.name, b); id == "" {
			// After either of these the engine may still make it.
			lease.release(!errors.Is(err, fault.ErrUnavailable) && ctx.Err() == nil)
		}
		return err
	})
	result := Result{ExitCode: code}
	if id == "" {
		return result, err
	}
	if code == 0 && err == nil {
		result, err = e.runContainer(ctx, id, lease.name, b, opts)
	}
	var removeErr error
	if b.services != nil {
		// First, since Podman keeps a container whose network another has joined.
		removeErr = e.EndServices(ctx, lease.name, err == nil)
	}
	removeErr = errors.Join(removeErr, e.Remove(ctx, id))
	lease.release(removeErr == nil)
	if err == nil && removeErr != nil && !frozen(ctx) {
		e.Warn("%v; the next run will try again", removeErr)
	}
	return result, err
}

func (b *Blueprint) forRun(workspace, owner string, opts RunOptions) {
	b.MountState(stateVolume(owner, b.user.uid), map[string]string{stateLabel: owner})
	b.MountPrivate(stateVolume(owner, b.user.uid), map[string]string{stateLabel: owner})
	b.Config.Labels[runLabel], b.Config.Labels[cloneLabel] = workspace, opts.Clone
	b.NameVariables()
	b.attachCommand(opts)
}

func (b *Blueprint) attachCommand(opts RunOptions) {
	b.Config.Cmd = opts.Command

	input := opts.Streams.Stdin != nil
	b.Config.AttachStdin, b.Config.OpenStdin, b.Config.StdinOnce = input, input, input
	b.Config.AttachStdout, b.Config.AttachStderr = true, true
	b.Config.Tty, b.Host.ConsoleSize = opts.Streams.TTY, opts.Streams.size()
	b.Config.Env = append(b.Config.Env, opts.Streams.env()...)
	// Docker's init then signals the whole group, as a terminal does. A shell
	// script would otherwise sit out Ctrl-C until its child had ended.
	b.Config.Env = append(b.Config.Env, contract.EnvSignalGroup+"=1")
	// The output may hold secrets, and has a reader already.
	b.Host.LogConfig = api.LogConfig{Type: "none"}
}

func (e *Engine) runContainer(ctx context.Context, id, name string, b *Blueprint, opts RunOptions) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err := e.noteContainer(b, id); err != nil {
		return Result{}, err
	}
	var attached client.HijackedResponse
	if code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) error {
		return retryMounts(func() (err error) {
			attached, err = e.startAttached(ctx, b, id, opts.Streams.Stdin != nil)
			return err
		})
	}); code != 0 || err != nil {
		if attached.Conn != nil {
			attached.Close()
		}
		return Result{ExitCode: code}, err
	}
	session, err := attachStreams(attached, opts.Streams, func(rows, cols uint) error {
		_, err := e.Client.ContainerResize(ctx, id, client.ContainerResizeOptions{Height: rows, Width: cols})
		return err
	})
	if err != nil {
		return Result{}, err
	}
	defer session.close()

	var serving sync.WaitGroup
	served := make(chan error, 3)
	serving.Go(func() { served <- e.keepRun(ctx, b, id) })
	serving.Go(func() { served <- e.StartServices(ctx, b.services, name) })
	serving.Go(func() {
		session.resize()
		served <- b.egress.serve(ctx, e, id, name)
	})
	defer serving.Wait()
	defer cancel()

	result, err := supervise(ctx, e.mainProcess(id), session, opts.Signals, served)
	if session.close(); err != nil {
		return Result{}, err
	}
	// This is why the engine is not left to remove the container: Podman tells of
	// an OOM kill in no other way.
	asking, stop := context.WithTimeout(ctx, StopGrace)
	defer stop()
	if inspected, err := e.Client.ContainerInspect(asking, id, client.ContainerInspectOptions{}); err == nil && inspected.Container.State != nil {
		result.OOMKilled = inspected.Container.State.OOMKilled
		if !inspected.Container.State.Running {
			b.ended = time.Now()
			if b.entry != nil && e.watchesClones(b.entry) {
				e.Clones.Stopped(b.entry)
			}
		}
		if b.guard != nil && !inspected.Container.State.Running {
			cancel()
			serving.Wait()
			b.guard.Stopped()
			e.lookForChanges(b)
		}
	}
	return result, nil
}

// startAttached starts a container, and misses none of its output. A start that
// fails closes the streams, so each try attaches anew.
func (e *Engine) startAttached(ctx context.Context, b *Blueprint, id string, stdin bool) (client.HijackedResponse, error) {
	attached, err := e.Client.ContainerAttach(ctx, id, client.ContainerAttachOptions{
		Stream: true, Stdin: stdin, Stdout: true, Stderr: true, DetachKeys: detachKeys,
	})
	if err != nil {
		return client.HijackedResponse{}, fault.Engine("attach to the box", err)
	}
	err = e.startOnce(ctx, id)
	// After either of these the engine may still have started it.
	b.started = err == nil || errors.Is(err, fault.ErrUnavailable) || ctx.Err() != nil
	if err != nil {
		attached.Close()
		return client.HijackedResponse{}, err
	}
	return attached.HijackedResponse, nil
}
