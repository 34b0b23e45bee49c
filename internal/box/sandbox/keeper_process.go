package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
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
	if err := runKeeper(context.Background(), os.Stdin, os.Stdout); err != nil {
		_, _ = fmt.Fprint(os.Stdout, err)
	}
	os.Exit(0)
}

// A keeperJob is what a keeper reads from its input. The input ends once the container has been started.
type keeperJob struct {
	Engine, ContainerID string
	State               state.Store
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

// keeperReady is all that a keeper writes, unless it fails. It then closes its output.
const keeperReady = "ready"

func runKeeper(ctx context.Context, in io.Reader, out io.WriteCloser) error {
	var job keeperJob
	if err := json.NewDecoder(in).Decode(&job); err != nil {
		return err
	}
	// The reader may be gone, and that must not end the keeper.
	signal.Ignore(syscall.SIGPIPE)
	ready := sync.OnceFunc(func() {
		_, _ = io.WriteString(out, keeperReady)
		_ = out.Close()
	})
	lease := job.State.InheritLease(job.Guard.ID)
	defer lease.Release()

	e := &container.Engine{State: job.State, OnWarn: func(string) {}}
	var err error
	if e.Client, err = engine.ConnectTo(ctx, job.Engine); err != nil {
		return err
	}
	guard, err := gitguard.Resume(job.Guard)
	if err != nil {
		return err
	}
	folders := job.Guard.Folders
	finder, err := hide.NewFinder(job.State, listing.In(job.State), folders.Sources(), job.Hide)
	if err != nil {
		return err
	}
	k := e.NewKeeper(guard, folders, finder, job.Covers)
	_, _ = io.Copy(io.Discard, in)

	running, stopped := context.WithCancel(ctx)
	go func() {
		defer stopped()
		job.awaitEnd(running, e.Client, lease.Path())
	}()
	reason := e.Keep(running, k, job.ContainerID, func() error {
		if job.OpenGate {
			// The exit code says nothing: a short command ends the box, and this exec with it.
			if _, err := e.Probe(running, container.Running{ID: job.ContainerID, Name: "the sandbox"}, helper.OpenForCovers()); err != nil {
				return err
			}
		}
		ready()
		return nil
	})
	if reason != nil {
		job.stop(running, e.Client, reason)
	}
	err = job.finish(k, reason)
	job.endRecording(ctx, e, err)
	if err != nil {
		return err
	}
	ready()
	return nil
}

// awaitEnd waits for the container to end. It keeps waiting across an engine restart,
// unless the records have been deleted too.
func (job keeperJob) awaitEnd(ctx context.Context, c *engine.Client, leaseFile string) {
	for {
		waiting := c.ContainerWait(ctx, job.ContainerID, client.ContainerWaitOptions{Condition: api.WaitConditionNotRunning})
		for waits := true; waits; {
			select {
			case <-waiting.Result:
				return
			case err := <-waiting.Error:
				waits = false
				if errors.Is(fault.Engine("wait", err), fault.ErrNotFound) {
					return
				}
			case <-time.After(time.Second):
			}
			if _, err := os.Stat(leaseFile); err != nil {
				return
			}
		}
		container.Sleep(ctx, time.Second)
	}
}

// stop writes the reason for the next command to find, and kills the sandbox repeatedly until it has ended.
func (job keeperJob) stop(running context.Context, c *engine.Client, reason error) {
	// On a full disk the reason is lost, and the sandbox must still end.
	_ = state.WriteFile(job.Reason, []byte(reason.Error()))
	for tries := true; tries; tries = container.Sleep(running, time.Second) {
		_, _ = c.ContainerKill(running, job.ContainerID, client.ContainerKillOptions{})
	}
}

// finish undoes a last change to git's files, which a box can make just before it ends.
func (job keeperJob) finish(k *keeper.Keeper, reason error) error {
	_, reverted := k.Close()
	if reason == nil && reverted != nil {
		return cmp.Or(state.WriteFile(job.Reason, []byte(reverted.Error())), reverted)
	}
	return reason
}
