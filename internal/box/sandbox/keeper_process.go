package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// keeperName is the name under which a program is started again, to be a sandbox's keeper.
const keeperName = "boxbuild-keeper"

// A sandbox outlives every command, so its keeper needs its own process. The only program that is sure to
// exist is the caller's, so that program turns into a keeper here, before its main starts.
func init() {
	if os.Args[0] != keeperName {
		return
	}
	// The reader may be gone, and that must not end the keeper.
	signal.Ignore(syscall.SIGPIPE)
	if err := runKeeper(context.Background(), os.Stdin); err != nil {
		keeperReport{Error: err.Error()}.send()
	}
	os.Exit(0)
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
}

// A coversJob keeps the secret files in a sandbox's folders covered, and git's files as they were.
type coversJob struct {
	ContainerID string
	// Reason is the file in which the keeper notes why it stopped the sandbox.
	Reason string
	// Intent exists while a command is changing the sandbox.
	Intent string
	Guard  gitguard.Options
	Hide   hide.Rules
	Covers []hide.Cover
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
	k, err := job.Covers.newKeeper(e)
	if err != nil {
		return err
	}
	_ = input.Decode(&struct{}{})

	running, stopped := context.WithCancelCause(ctx)
	go func() { stopped(awaitEnd(running, e.Client, job.Box.ContainerID, witness)) }()
	var serving sync.WaitGroup
	if job.Credentials != nil {
		serving.Go(func() { job.serve(running, s, in) })
	}
	if k == nil {
		serving.Wait()
		return nil
	}
	covered := sync.OnceFunc(keeperReport{Covered: true}.send)
	reason := e.Keep(running, k, job.Box.ContainerID, func() error {
		if job.Covers.OpenGate {
			// The exit code says nothing: a short command ends the box, and this exec with it.
			if _, err := e.Probe(running, container.Running{ID: job.Box.ContainerID, Name: "the sandbox"}, helper.OpenForCovers()); err != nil {
				return err
			}
		}
		covered()
		return nil
	})
	if reason != nil {
		job.Covers.stop(running, e.Client, reason)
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

// newKeeper returns nil for no job.
func (job *coversJob) newKeeper(e *container.Engine) (*keeper.Keeper, error) {
	if job == nil {
		return nil, nil
	}
	guard, err := gitguard.Resume(job.Guard)
	if err != nil {
		return nil, err
	}
	folders := job.Guard.Folders
	finder, err := hide.NewFinder(e.State, listing.In(e.State), folders.Sources(), job.Hide)
	if err != nil {
		return nil, err
	}
	return e.NewKeeper(guard, folders, finder, job.Covers), nil
}

// awaitEnd waits for the container to end, and then returns [container.ErrEnded]. It keeps
// waiting across an engine restart, unless the records have been deleted too.
func awaitEnd(ctx context.Context, c *engine.Client, id, witness string) error {
	for {
		waiting := c.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: api.WaitConditionNotRunning})
		for waits := true; waits; {
			select {
			case <-waiting.Result:
				return container.ErrEnded
			case err := <-waiting.Error:
				waits = false
				if errors.Is(fault.Engine("wait", err), fault.ErrNotFound) {
					return container.ErrEnded
				}
			case <-time.After(time.Second):
			}
			if _, err := os.Stat(witness); err != nil {
				return err
			}
		}
		container.Sleep(ctx, time.Second)
	}
}

// stop writes the reason for the next command to find, and kills the sandbox repeatedly until it has ended.
func (job *coversJob) stop(running context.Context, c *engine.Client, reason error) {
	// On a full disk the reason is lost, and the sandbox must still end.
	_ = state.WriteFile(job.Reason, []byte(reason.Error()))
	for tries := true; tries; tries = container.Sleep(running, time.Second) {
		_, _ = c.ContainerKill(running, job.ContainerID, client.ContainerKillOptions{})
	}
}

// finish undoes a last change to git's files, which a box can make just before it ends.
func (job *coversJob) finish(k *keeper.Keeper, reason error) error {
	_, reverted := k.Close()
	if reason == nil && reverted != nil {
		return cmp.Or(state.WriteFile(job.Reason, []byte(reverted.Error())), reverted)
	}
	return reason
}
