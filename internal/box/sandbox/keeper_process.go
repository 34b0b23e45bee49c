package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// keeperName is the name under which a program is started again, to be a sandbox's keeper.
const keeperName = "boxbuild-keeper"

func init() {
	detached.Become(keeperName, func() {
		if err := runKeeper(context.Background(), os.Stdin); err != nil {
			keeperReport{Error: err.Error()}.send()
		}
	})
}

// A keeperJob is what a keeper reads from its input, which is the only way that credentials reach it. An empty
// object follows once the container has been started. The input ends once a monitor has had its chance to be the gateway.
type keeperJob struct {
	Engine string
	State  state.Store
	Box    Sandbox
	Names  fault.Spellings
	// Covers is nil for a keeper that watches no folder, and Credentials for one that is no gateway.
	Covers      *coversJob
	Credentials *gateway.Credentials
	// Services are those that it restarts.
	Services []string
}

// A coversJob keeps the secret files in a sandbox's folders covered, and git's files as they were.
type coversJob struct {
	detached.Folders
	ContainerID string
	// Reason is the file in which the keeper notes why it stopped the sandbox.
	Reason string
	// Intent exists while a command is changing the sandbox.
	Intent string
	// OpenGate says that the sandbox's command waits until every cover is in place.
	OpenGate bool
}

// A keeperReport is a line of a keeper's output.
type keeperReport struct {
	Covered bool
	// Error has ended the keeper, and GatewayError only its gateway. Conflict says that a port is taken.
	Error, GatewayError string
	Conflict            bool
}

func (r keeperReport) send() { _ = json.NewEncoder(os.Stdout).Encode(r) }

func runKeeper(ctx context.Context, in io.Reader) (err error) {
	var job keeperJob
	input := json.NewDecoder(in)
	if err := input.Decode(&job); err != nil {
		return err
	}
	e := &container.Engine{State: job.State, OnWarn: func(string) {}, Namer: job.Names.Name}
	s := New(e)
	// Without this file the records have been deleted.
	witness := s.dir
	if job.Covers != nil {
		lease := job.State.InheritLease(job.Box.ID)
		defer lease.Release()
		witness = lease.Path()
	}
	if e.Client, err = engine.ConnectTo(ctx, job.Engine); err != nil {
		return err
	}
	var k *keeper.Keeper
	if job.Covers != nil {
		if k, err = job.Covers.NewKeeper(e); err != nil {
			return err
		}
	}
	_ = input.Decode(&struct{}{})

	running, stopped := context.WithCancelCause(ctx)
	go func() { stopped(detached.AwaitEnd(running, e.Client, job.Box.ContainerID, witness)) }()
	var serving sync.WaitGroup
	if job.Credentials != nil {
		serving.Go(func() { job.serve(running, s, in) })
	}
	serving.Go(func() { e.KeepServices(running, job.Box.ContainerID, job.Box.ID, job.Services) })
	if k == nil {
		serving.Wait()
		return nil
	}
	covered := sync.OnceFunc(keeperReport{Covered: true}.send)
	dismissStopper, reason := e.StopIfKilled(job.Box.ContainerID, job.Covers.Reason)
	if reason == nil {
		reason = job.Covers.keep(running, e, k, covered)
	}
	if reason != nil {
		reason = job.Covers.stop(running, e, reason)
	}
	// A keeper also leaves when the state folder is deleted, and then the sandbox still runs.
	if dismissStopper != nil && !files.Absent(context.Cause(running)) {
		dismissStopper()
	}
	stopped(nil)
	err = job.Covers.finish(k, reason)
	serving.Wait()
	job.Covers.endRecording(ctx, e, err)
	if err == nil {
		covered()
	}
	return err
}

// serve is the sandbox's gateway, from the end of the keeper's input until that of running.
func (job keeperJob) serve(running context.Context, s *Sandboxes, in io.Reader) {
	if _, err := files.Await(running, func() (int64, error) { return io.Copy(io.Discard, in) }); err != nil {
		return
	}
	if err := s.keepGateway(running, &job.Box, *job.Credentials); err != nil && running.Err() == nil {
		keeperReport{GatewayError: s.engine.Namer.Error(err), Conflict: errors.Is(err, fault.ErrConflict)}.send()
	}
}

// keep guards the sandbox until running ends, or returns why it cannot.
func (job *coversJob) keep(running context.Context, e *container.Engine, k *keeper.Keeper, covered func()) error {
	return e.Keep(running, k, job.ContainerID, func() error {
		if job.OpenGate {
			// The exit code says nothing: a short command ends the box, and this exec with it.
			if _, err := e.Probe(running, container.Running{ID: job.ContainerID, Name: "the sandbox"}, helper.OpenForCovers()); err != nil {
				return err
			}
		}
		covered()
		return nil
	})
}

// stop writes the reason for the next command to find, and kills the sandbox repeatedly until it has ended.
// It returns the reason, or nil if the sandbox turns out to have ended by itself.
func (job *coversJob) stop(running context.Context, e *container.Engine, reason error) error {
	// On a full disk the reason is lost, and the sandbox must still end.
	_ = state.WriteFile(job.Reason, []byte(reason.Error()))
	if errors.Is(reason, container.ErrNoMount) && e.KillPaused(running, job.ContainerID) {
		_ = os.Remove(job.Reason)
		return nil
	}
	detached.Kill(running, e.Client, job.ContainerID)
	return reason
}

// finish undoes a last change to git's files, which a box can make just before it ends.
func (job *coversJob) finish(k *keeper.Keeper, reason error) error {
	_, reverted := k.Close()
	if reason == nil && reverted != nil {
		return cmp.Or(state.WriteFile(job.Reason, []byte(reverted.Error())), reverted)
	}
	return reason
}
