package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/gitguard"
)

// runLabel marks the container of a run. Its value is the workspace's path.
const runLabel = "boxbuild.run"

// cleanupTimeout bounds the calls that must go on after the caller has given up.
const cleanupTimeout = time.Minute

// RunOptions describes one command in a box of its own.
type RunOptions struct {
	Spec Spec
	// Workspace is mounted at /workspace, and found as by [FindWorkspace].
	Workspace string
	// Command defaults to the image's own, which is opencode.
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

// Run runs one command in a new box, and removes the box. Only the workspace
// and its state volume last. A command that fails is a Result and no error.
// Cancelling ctx kills the box.
//
// Run also removes the boxes of earlier runs whose process was killed.
func (e *Engine) Run(ctx context.Context, opts RunOptions) (Result, error) {
	workspace, err := FindWorkspace(opts.Workspace)
	if err != nil {
		return Result{}, err
	}
	var b *blueprint
	if code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) (err error) {
		// First, since an orphan may hold the ports that this run asks for.
		e.reapOrphans(ctx)
		b, err = e.blueprint(ctx, opts.Spec, []folder{{workspace, workspacePath}})
		return err
	}); code != 0 || err != nil {
		return Result{ExitCode: code}, err
	}
	b.forRun(workspace, opts)

	egress, err := applyNetwork(opts.Spec.Network, opts.Gateway, b.Config, b.Host)
	if err != nil {
		return Result{}, err
	}
	egress.holdCommand(b.Config)
	if err := egress.open(); err != nil {
		return Result{}, err
	}
	defer egress.close()

	lease, err := e.newLease()
	if err != nil {
		return Result{}, err
	}
	if !opts.Spec.WritableGit {
		guard, err := gitguard.Begin(gitguard.Options{
			ID: lease.name, State: e.stateDir, Folders: []gitguard.Folder{{Host: workspace, Box: workspacePath}},
		})
		if err != nil {
			lease.release(true)
			return Result{}, fmt.Errorf("%w (--writable-git runs without the guard)", err)
		}
		defer e.endRunGuard(guard)
		b.mountGuard(guard)
		for _, note := range guard.Notes {
			e.warn("%s", note)
		}
	}

	result, err := e.runLeased(ctx, lease, b, egress, opts)
	if result.OOMKilled {
		limit := opts.Spec.Limits.withDefaults().Memory
		e.warn("out of memory: a process in the box was killed at the limit of %s; raise it, as in --memory %dg",
			units.BytesSize(float64(limit)), (2*limit+units.GiB-1)/units.GiB)
	}
	if summary := egress.summary(); summary != "" {
		e.warn("%s", summary)
	}
	return result, err
}

// endRunGuard names what the box left for the host to run.
func (e *Engine) endRunGuard(guard *gitguard.Guard) {
	changes, err := guard.End()
	if report := gitguard.Report(changes); report != "" {
		e.warn("%s", report)
	}
	if err != nil {
		e.warn("%v", err)
	}
}

// runLeased makes, runs and removes the container, and releases the lease.
func (e *Engine) runLeased(ctx context.Context, lease *lease, b *blueprint, egress *egress, opts RunOptions) (Result, error) {
	var id string
	code, err := unlessSignalled(ctx, opts.Signals, func(ctx context.Context) (err error) {
		if id, err = e.create(ctx, lease.name, b); err != nil {
			// After either of these the engine may still make it.
			lease.release(!errors.Is(err, ErrUnavailable) && !errors.Is(err, context.Canceled))
		}
		return err
	})
	result := Result{ExitCode: code}
	if id == "" {
		return result, err
	}
	if code == 0 {
		result, err = e.runContainer(ctx, id, egress, opts)
	}
	removeErr := e.removeRun(ctx, id)
	lease.release(removeErr == nil)
	if err == nil && removeErr != nil {
		e.warn("%v; the next run will try again", removeErr)
	}
	return result, err
}

func (b *blueprint) forRun(workspace string, opts RunOptions) {
	b.mountState(stateVolume(workspace, b.user.uid), map[string]string{stateLabel: workspace})
	b.Config.Labels[runLabel] = workspace
	b.Config.Cmd = opts.Command

	input := opts.Streams.Stdin != nil
	b.Config.AttachStdin, b.Config.OpenStdin, b.Config.StdinOnce = input, input, input
	b.Config.AttachStdout, b.Config.AttachStderr = true, true
	b.Config.Tty, b.Host.ConsoleSize = opts.Streams.TTY, opts.Streams.size()
	b.Config.Env = append(b.Config.Env, opts.Streams.env()...)
	// Docker's init then signals the whole group, as a terminal does. A shell
	// script would otherwise sit out Ctrl-C until its child had ended.
	b.Config.Env = append(b.Config.Env, "TINI_KILL_PROCESS_GROUP=1")
	// The output may hold secrets, and has a reader already.
	b.Host.LogConfig = container.LogConfig{Type: "none"}
}

func (e *Engine) runContainer(ctx context.Context, id string, egress *egress, opts RunOptions) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	attached, err := e.client.ContainerAttach(ctx, id, client.ContainerAttachOptions{
		Stream: true, Stdin: opts.Streams.Stdin != nil, Stdout: true, Stderr: true,
		DetachKeys: detachKeys,
	})
	if err != nil {
		return Result{}, engineError("attach to the box", err)
	}
	session, err := attachStreams(attached.HijackedResponse, opts.Streams, func(rows, cols uint) error {
		_, err := e.client.ContainerResize(ctx, id, client.ContainerResizeOptions{Height: rows, Width: cols})
		return err
	})
	if err != nil {
		return Result{}, err
	}
	defer session.close()

	if code, ended := endingSignal(opts.Signals); ended {
		return Result{ExitCode: code}, nil
	}
	var serving sync.WaitGroup
	started, served := make(chan struct{}), make(chan error, 1)
	serving.Go(func() {
		if closes(ctx, started) {
			session.resize()
			served <- egress.serve(ctx, e, id)
		}
	})
	defer serving.Wait()
	defer cancel()

	result, err := supervise(ctx, e.mainProcess(id, started), session, opts.Signals, served)
	if err != nil {
		return Result{}, err
	}
	// This is why the engine is not left to remove the container: Podman tells of
	// an OOM kill in no other way.
	asking, stop := context.WithTimeout(ctx, stopGrace)
	defer stop()
	if inspected, err := e.client.ContainerInspect(asking, id, client.ContainerInspectOptions{}); err == nil && inspected.Container.State != nil {
		result.OOMKilled = inspected.Container.State.OOMKilled
	}
	return result, nil
}

// removeRun removes a run's container with its scratch volume, running or not.
func (e *Engine) removeRun(ctx context.Context, container string) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if e.client.Podman() {
		// Podman's forced removal first waits ten seconds for a polite stop.
		_, _ = e.client.ContainerKill(ctx, container, client.ContainerKillOptions{})
	}
	_, err := e.client.ContainerRemove(ctx, container, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return nil
	}
	return engineError(fmt.Sprintf("remove the container %.25s", container), err)
}

func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
