package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/docker/go-units"

	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

const (
	// runLabel marks the container of a run. Its value is the workspace's path.
	runLabel = "boxbuild.run"
	// cloneLabel has the name of the private clone that a run works on.
	cloneLabel = "boxbuild.run.clone"
)

// RunOptions describes one command in a box of its own.
type RunOptions struct {
	// Workspace is a real path. Clone names the private clone that takes its place, if any does.
	Workspace, Clone string
	// Draft checks the box. Its context ends at a signal.
	Draft   func(context.Context) (*Draft, error)
	Streams Streams
	// Gateway gets its key and indexes from the plan's payload.
	Gateway Gateway
	Signals <-chan os.Signal
	// Started, if set, is called once the box runs and its services answer.
	Started func()
}

// Result has the fields of runtime.Result, which explains them.
type Result struct {
	ExitCode  int
	OOMKilled bool
}

// A run is one container, from its lease to its removal.
type run struct {
	e     *Engine
	opts  RunOptions
	lease *state.Lease
	draft *Draft
	plan  *plan.Plan
	// request is the plan's box, as the engine is asked for it.
	request Request
	egress  egress

	// guard and keeper are nil if the box has no folder of the host.
	guard  *gitguard.Guard
	keeper *keeper.Keeper
	// unchanged, once the box has stopped, reports whether the folders are as in its checkpoint.
	unchanged func() bool

	// entry is the run's in the history. A task has none.
	entry *history.Entry
	// listing is set once the box has started, for [run.recordPackages].
	listing *listing
	// dismissStopper is set from just before the start. A task needs no stopper, since it ends by itself.
	dismissStopper func()
	// started says that the box may have started, and ended when it was seen to end.
	started bool
	ended   time.Time
}

// Run runs one command in a new box, and removes the box.
func (e *Engine) Run(ctx context.Context, opts RunOptions) (Result, error) {
	return e.watched(ctx, opts.Signals, func(ctx context.Context, signals <-chan os.Signal) (Result, error) {
		opts.Signals = signals
		r := &run{e: e, opts: opts}
		code, err := unlessSignalled(ctx, signals, func(ctx context.Context) (err error) {
			// First, since an orphan may hold the ports that this run asks for.
			e.ReapOrphans(ctx)
			r.draft, err = opts.Draft(ctx)
			return err
		})
		if code != 0 || err != nil {
			return Result{ExitCode: code}, err
		}
		return r.run(ctx)
	})
}

func (r *run) run(ctx context.Context) (result Result, err error) {
	e := r.e
	if r.lease, err = e.newLease(); err != nil {
		return Result{}, err
	}
	defer r.awaitPackages()
	defer r.lease.Release()
	defer r.egress.close()
	defer func() { r.endRecording(ctx, result, err) }()
	var trimming sync.WaitGroup
	defer trimming.Wait()
	defer r.endGuard()

	if err := r.prepare(ctx); err != nil {
		r.lease.BoxGone()
		return Result{}, err
	}
	trimming.Go(e.History().TrimIfDue)
	result, err = r.execute(ctx)
	err = r.closeKeeper(err)
	r.report(result)
	return result, err
}

// prepare sets up the host's side of the box, and plans it.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.guard, err = r.e.Guard(r.draft, r.lease.Name(), r.lease.Path()); err != nil {
		return err
	}
	if err := r.makePlan(nil); err != nil {
		return err
	}
	payload := r.request.Payload
	r.egress = egress{plan: r.plan.Network, settings: r.opts.Gateway, writable: r.plan.Workspace.Folders.Writable().Sources()}
	r.egress.settings.Key = func(variable string) string { return payload.Credentials.Values[variable] }
	r.egress.settings.Logins = payload.Credentials.Logins
	if err := r.egress.open(r.e.Namer); err != nil {
		return err
	}
	r.offerSocket(ctx)
	if err := r.beginRecording(ctx); err != nil {
		return err
	}
	if r.guard != nil {
		files := r.draft.Files
		r.keeper = r.e.NewKeeper(r.guard, files.Folders, files.Finder, files.Covers)
	}
	return nil
}

func (r *run) makePlan(unkept []string) error {
	setup := NewSetup(r.lease.Name(), r.guard)
	setup.Unkept = unkept
	p, payload, err := r.draft.Plan(setup)
	if err != nil {
		return err
	}
	r.plan = p
	r.request = Request{
		Name: p.Name, Container: p.Box, Payload: payload, Streams: &r.opts.Streams,
		Labels:       map[string]string{plan.Label: p.Encode(), runLabel: r.opts.Workspace, cloneLabel: r.opts.Clone},
		VolumeLabels: map[string]string{stateLabel: r.draft.Owner},
	}
	return nil
}

func (r *run) endGuard() {
	if r.guard != nil {
		r.e.EndGuard("", r.lease.Name(), r.guard.End)
	}
}

// closeKeeper follows a run that ended with err, and returns the run's error.
func (r *run) closeKeeper(err error) error {
	if r.keeper == nil {
		return err
	}
	appeared, putBack := r.keeper.Close()
	if names := r.draft.Files.Finder.Names(appeared); names != "" {
		r.e.Warn("hidden from the box while it ran: %s (%s)", names, hide.Advice)
	}
	if putBack != nil && (err == nil || errors.Is(err, fault.ErrUnguarded)) {
		return fault.Of(fault.ErrUnguarded, "the box was stopped: %w", putBack)
	} else if putBack != nil {
		r.e.Warn("%v", putBack)
	}
	return err
}

// report says what the user could not see in the command's own output.
func (r *run) report(result Result) {
	if result.OOMKilled {
		limit := r.plan.Box.Confinement.Limits.WithDefaults().Memory
		r.e.Warn("out of memory: a process in the box was killed at the limit of %s; raise it, as in %s",
			units.BytesSize(float64(limit)), fault.Field("Limits.Memory").Is(fmt.Sprint((2*limit+units.GiB-1)/units.GiB, "g")))
	}
	if summary := r.egress.summary(); summary != "" {
		r.e.Warn("%s", summary)
	}
}
