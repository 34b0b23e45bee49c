package container

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/fault"
)

// execute makes, runs and removes the container, and tells the lease once that is gone.
func (r *run) execute(ctx context.Context) (Result, error) {
	e := r.e
	var id string
	code, err := unlessSignalled(ctx, r.opts.Signals, func(ctx context.Context) (err error) {
		id, err = r.create(ctx)
		// After either of these the engine may still make it.
		if id == "" && !errors.Is(err, fault.ErrUnavailable) && ctx.Err() == nil {
			// An earlier container, which had to be made again, may have left its network.
			_ = r.containerGone(ctx) // The next run tries again.
		}
		return err
	})
	result := Result{ExitCode: code}
	if id == "" {
		return result, err
	}
	if code == 0 && err == nil {
		result, err = r.runContainer(ctx, id)
	}
	var removeErr error
	if len(r.plan.Services.All) > 0 {
		// First, since Podman keeps a container whose network another has joined.
		removeErr = e.EndServices(ctx, r.lease.Name(), err == nil)
	}
	removeErr = errors.Join(removeErr, e.Remove(ctx, id))
	if r.dismissStopper != nil {
		r.dismissStopper()
	}
	if removeErr == nil {
		removeErr = r.containerGone(ctx)
	}
	if err == nil && removeErr != nil && !frozen(ctx) {
		e.Warn("%v; the next run will try again", removeErr)
	}
	return result, err
}

// containerGone removes the box's network, if it has one, and then tells the lease that nothing is left.
func (r *run) containerGone(ctx context.Context) error {
	if r.plan.Box.OwnNetwork {
		if err := r.e.RemoveNetwork(ctx, r.lease.Name()); err != nil {
			return err
		}
	}
	r.lease.BoxGone()
	return nil
}

// create makes the container while the checkpoint is taken, which so costs next
// to no time. It may return the container's id with an error.
func (r *run) create(ctx context.Context) (string, error) {
	e := r.e
	if r.guard == nil {
		return r.createOnce(ctx)
	}
	var (
		taking  sync.WaitGroup
		unkept  []string
		takeErr error
	)
	takeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	taking.Go(func() { unkept, takeErr = checkpoint.Begin(takeCtx, e.State, r.entry.ID, Scope(r.plan), e.warn) })
	id, err := r.createOnce(ctx)
	if err != nil {
		cancel()
	}
	taking.Wait()
	if err != nil {
		return "", err
	}
	if takeErr != nil || len(unkept) == 0 {
		return id, takeErr
	}
	// A container's mounts are fixed, so it takes another to make these read-only.
	if err := errors.Join(r.makePlan(unkept), e.Remove(ctx, id)); err != nil {
		return id, err
	}
	r.request.Payload.Warnings = []fault.Message{UnkeptWarning(unkept)} // The others have been reported.
	return r.createOnce(ctx)
}

func (r *run) createOnce(ctx context.Context) (string, error) {
	request := r.request
	request.Container.Mounts = slices.Concat(request.Container.Mounts, r.egress.socket.mounts())
	return r.e.Create(ctx, request)
}

func (r *run) runContainer(ctx context.Context, id string) (Result, error) {
	e := r.e
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err := r.recordContainer(id); err != nil {
		return Result{}, err
	}
	if r.entry != nil {
		dismiss, err := e.StopIfKilled(id, "")
		if err != nil {
			return Result{}, err
		}
		r.dismissStopper = dismiss
	}
	var attached client.HijackedResponse
	if code, err := unlessSignalled(ctx, r.opts.Signals, func(ctx context.Context) error {
		return retryMounts(func() (err error) {
			attached, err = r.startAttached(ctx, id)
			return err
		})
	}); code != 0 || err != nil {
		if attached.Conn != nil {
			attached.Close()
		}
		return Result{ExitCode: code}, err
	}
	r.recordPackages(ctx)
	// Serving begins with a resize, so that must end with it, even if the engine hangs.
	servingCtx, cancelServing := context.WithCancel(ctx)
	defer cancelServing()
	session, err := attachStreams(attached, r.opts.Streams, func(rows, cols uint) error {
		_, err := e.Client.ContainerResize(servingCtx, id, client.ContainerResizeOptions{Height: rows, Width: cols})
		return err
	})
	if err != nil {
		return Result{}, err
	}
	defer session.close()

	var serving sync.WaitGroup
	endServing := func() {
		cancelServing()
		serving.Wait()
	}
	defer endServing()
	served := make(chan error, 3)
	if r.keeper != nil {
		serving.Go(func() { served <- e.Keep(servingCtx, r.keeper, id, func() error { return nil }) })
	}
	serving.Go(func() {
		err := e.StartServices(servingCtx, r.plan)
		served <- err
		if r.opts.Started != nil {
			r.opts.Started()
		}
		if err == nil {
			e.KeepServices(servingCtx, id, r.plan.Services.Owner, r.plan.Services.Names())
		}
	})
	serving.Go(func() {
		session.resize()
		served <- r.egress.serve(servingCtx, e, id, r.lease.Name())
	})

	command := e.mainProcess(id)
	command.endedBefore = func(failure error) bool {
		if !errors.Is(failure, ErrNoMount) {
			return false
		}
		// The kill thaws the box's processes just before they die, and they must have no gateway by then.
		endServing()
		return e.KillPaused(ctx, id)
	}
	result, err := supervise(ctx, command, session, r.opts.Signals, served)
	session.close()
	if err != nil {
		return Result{}, err
	}
	// This is why the engine is not left to remove the container: Podman reports an OOM kill in no other way.
	asking, stop := context.WithTimeout(ctx, StopGrace)
	defer stop()
	inspected, inspectErr := e.Client.ContainerInspect(asking, id, client.ContainerInspectOptions{})
	if state := inspected.Container.State; inspectErr == nil && state != nil {
		result.OOMKilled = state.OOMKilled
		if !state.Running {
			r.stopped(endServing)
		}
	}
	return result, nil
}

// stopped begins the look at what the box has changed, which overlaps with its removal.
func (r *run) stopped(endServing func()) {
	r.ended = time.Now()
	if r.entry != nil && r.e.watchesClones(r.entry) {
		r.e.Clones.Stopped(r.entry)
	}
	if r.guard == nil {
		return
	}
	endServing()
	r.guard.Stopped()
	r.unchanged = sync.OnceValue(func() bool { return checkpoint.Unchanged(context.Background(), r.e.State, r.entry.ID) })
	go r.unchanged()
}

// startAttached starts the container, and misses none of its output. A start that
// fails closes the streams, so each try attaches anew.
func (r *run) startAttached(ctx context.Context, id string) (client.HijackedResponse, error) {
	attached, err := r.e.Client.ContainerAttach(ctx, id, client.ContainerAttachOptions{
		Stream: true, Stdin: r.opts.Streams.Stdin != nil, Stdout: true, Stderr: true, DetachKeys: detachKeys,
	})
	if err != nil {
		return client.HijackedResponse{}, fault.Engine("attach to the box", err)
	}
	err = r.e.startOnce(ctx, id)
	// After either of these the engine may still have started it.
	r.started = err == nil || errors.Is(err, fault.ErrUnavailable) || ctx.Err() != nil
	if err != nil {
		attached.Close()
		return client.HijackedResponse{}, err
	}
	return attached.HijackedResponse, nil
}
