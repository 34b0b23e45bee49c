package editor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/wait"
)

const (
	// keeperName is the name under which a program is started again, to be the keeper.
	keeperName = "boxbuild-editor-keeper"
	// waiting is a keeper's only output, unless it fails.
	waiting = "waiting"
	tick    = 200 * time.Millisecond
)

func init() {
	detached.Become(keeperName, func() {
		if err := runKeeper(); err != nil {
			_, _ = io.WriteString(os.Stdout, err.Error())
		}
	})
}

// A job is what a keeper reads from its input.
type job struct {
	Start   start
	Engine  string
	Plan    *plan.Plan
	Folders detached.Folders
	// Wait is how long the box may take to come.
	Wait time.Duration
	// Keys are the gateway's, and Variables the box's, as NAME=value.
	Keys      map[string]string
	Variables []string

	e *container.Engine
}

func runKeeper() (err error) {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	s := j.Start
	defer s.State.InheritLease(s.ID).Release()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	j.e = &container.Engine{State: s.State, OnWarn: s.note}
	if j.e.Client, err = engine.ConnectTo(context.Background(), j.Engine); err != nil {
		return err
	}
	_, _ = io.WriteString(os.Stdout, waiting)
	_ = os.Stdout.Close()

	patience, cancel := context.WithTimeout(ctx, j.Wait)
	defer cancel()
	if id := j.await(patience, plan.BoxPart); id == "" {
		s.abandon()
	} else {
		j.keep(ctx, container.Running{ID: id, Name: "the editor's box"})
	}
	// Each network takes one of the engine's few address ranges. Another start may be using them, or be about to.
	others, _ := state.List(s.projectDir(), "")
	if !slices.ContainsFunc(others, func(id string) bool { return id != s.ID && s.State.Alive(id) }) {
		_ = removeNetworks(context.Background(), j.e, s.Project) // So does the next start.
	}
	// It stays if it has notes.
	_ = os.Remove(s.dir())
	return nil
}

// parts lists this start's containers, or those of them that have further labels.
func (j *job) parts(ctx context.Context, labels ...string) []api.Summary {
	// An engine that does not answer is asked again, or has ended them.
	all, _ := containers(ctx, j.e, append(labels, labelStart+"="+j.Start.ID)...)
	return all
}

// await returns the ID of a part once it runs, or "" if ctx or the start ends first.
func (j *job) await(ctx context.Context, part string) string {
	for range wait.Tries(ctx, tick) {
		if !files.Exists(j.Start.ticket()) {
			break
		}
		for _, c := range j.parts(ctx, composeService+"="+part) {
			if isRunning(c) {
				return c.ID
			}
		}
	}
	return ""
}

// keep guards a box until it ends, and ends it if it cannot. The end of interrupted does that too.
func (j *job) keep(interrupted context.Context, box container.Running) {
	e, s, ctx := j.e, j.Start, context.WithoutCancel(interrupted)
	running, stopped := context.WithCancelCause(interrupted)
	go func() { stopped(detached.AwaitEnd(running, e.Client, box.ID, s.ticket())) }()
	go j.holdLifeline(running, box)

	var serving sync.WaitGroup
	var k *keeper.Keeper
	dismissStopper, reason := e.StopIfKilled(box.ID, "")
	if reason == nil {
		defer dismissStopper()
		k, reason = j.begin(running, box)
	}
	if reason == nil && j.Plan.Export.Gateway != nil {
		serving.Go(func() { j.serveGateway(running) })
	}
	for name := range j.Plan.Services.All {
		serving.Go(func() {
			if id := j.await(running, plan.ServicePart(name)); id != "" {
				e.KeepRunning(running, box.ID, id)
			}
		})
	}
	if reason == nil {
		reason = e.Keep(running, k, box.ID, func() error { return j.run(running, box, helper.OpenForKeeper(), "") })
	}
	if cause := context.Cause(running); errors.Is(cause, container.ErrEnded) && !errors.Is(reason, fault.ErrUnguarded) {
		// A box that ends at once fails its preparation.
		reason = nil
	} else if cause != nil && reason == nil {
		reason = errors.New("the box was stopped, since its keeper was told to end")
	}
	stopped(nil)

	// A restart would come without a checkpoint, and its services would have lost their network.
	_ = os.Remove(s.ticket())
	end := j.kill(ctx, box.ID)
	if k != nil {
		_, reverted := k.Close()
		reason = cmp.Or(reason, reverted)
	}
	if reason != nil {
		end.Error = reason.Error()
		s.note(end.Error)
	}
	// The gateway logs a connection when that ends.
	stop(ctx, e, j.parts(ctx, composeService+"="+plan.GatewayPart))
	serving.Wait()
	e.EndRecording(ctx, s.ID, end)
	s.endGuard(e)
	stop(ctx, e, j.parts(ctx))
}

// begin does what must come before the box's first command, but for its covers.
func (j *job) begin(ctx context.Context, box container.Running) (*keeper.Keeper, error) {
	command, input := helper.TakeVariables(j.Variables)
	if err := j.run(ctx, box, command, input); err != nil {
		return nil, err
	}
	k, err := j.Folders.NewKeeper(j.e)
	if err != nil {
		return nil, err
	}
	entry := &history.Entry{Kind: history.KindEditor, Box: j.Start.ID, Container: box.ID, Watched: true, Command: []string{}}
	container.Describe(entry, j.Plan)
	if err := j.e.BeginRecording(ctx, entry); err != nil {
		return k, err
	}
	return k, j.e.Checkpoint(ctx, entry, detached.Scope(j.e.State, j.Start.ID, j.Plan))
}

func (j *job) run(ctx context.Context, box container.Running, command []string, input string) error {
	out, err := j.e.ProbeWith(ctx, box, command, strings.NewReader(input))
	if err == nil && out.ExitCode != 0 {
		err = fmt.Errorf("cannot prepare the box (exit code %d): %.500s", out.ExitCode, out.Stderr)
	}
	return err
}

// holdLifeline makes the box end even if the stopper is killed with this process. An editor attaches with no
// command of boxbuild's, so nothing would notice that the box is unguarded.
func (j *job) holdLifeline(running context.Context, box container.Running) {
	input, held := io.Pipe()
	defer func() { _ = held.Close() }()
	for range wait.Tries(running, time.Second) {
		// The box's programs may end it.
		_, _ = j.e.ProbeWith(running, box, helper.EndWithInput(), input)
	}
}

// kill returns how the box has ended.
func (j *job) kill(ctx context.Context, id string) container.Ending {
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	for range wait.Tries(ctx, tick) {
		found, err := j.e.Client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		if state := found.Container.State; errors.Is(fault.Engine("inspect the box", err), fault.ErrNotFound) || state != nil && !state.Running {
			// An editor's box has no command, and its exit code would only reflect the signal that stopped it.
			return container.Ending{At: time.Now(), Seen: true}
		}
		_, _ = j.e.Client.ContainerKill(ctx, id, client.ContainerKillOptions{})
	}
	return container.Ending{}
}
