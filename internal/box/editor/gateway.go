package editor

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/state"
	"boxbuild/internal/wait"
)

// serveGateway gives the gateway its credentials each time that it starts, since it keeps them in memory. It
// returns once running has ended and the gateway has stopped.
func (j *job) serveGateway(running context.Context) {
	keys, _ := json.Marshal(j.Keys) // Strings always encode.
	var following sync.WaitGroup
	defer following.Wait()
	const maxFailures = 3
	var failures int
	var id, served string
	unfollow := func() {}
	for pause := time.Duration(0); wait.For(running, pause); {
		if pause = tick; id == "" {
			id = j.await(running, plan.GatewayPart)
		}
		// A wait for its end could miss a quick restart.
		found, err := j.e.Client.ContainerInspect(running, id, client.ContainerInspectOptions{})
		now := found.Container.State
		if err != nil || now == nil || !now.Running {
			id = ""
			continue
		} else if now.StartedAt == served {
			pause = time.Second
			continue
		}
		if err := j.e.Feed(running, id, []string{contract.GatewayProgram, contract.GatewayVerb, "--take-keys"}, keys); err != nil {
			// One failure may be the gateway's end.
			if failures++; failures == maxFailures {
				j.e.Warn("the gateway did not take its credentials: %v", err)
			}
			continue
		}
		unfollow()
		following.Wait()
		ctx, cancel := context.WithCancel(context.WithoutCancel(running))
		served, unfollow = now.StartedAt, cancel
		following.Go(func() {
			defer cancel()
			j.followLog(ctx, found.Container.ID, now.StartedAt)
		})
		following.Go(func() { j.followAllowed(ctx, found.Container.ID) })
	}
}

// followAllowed serves 'boxbuild allow' until the gateway stops. The gateway stops if this process is killed.
func (j *job) followAllowed(ctx context.Context, id string) {
	command := []string{contract.GatewayProgram, contract.GatewayVerb, "--" + contract.GatewayJoinKeeper}
	err := j.e.Converse(ctx, id, command, func(in io.Reader, out io.Writer) error { return standalone.Follow(j.Start.allowed(), in, out) })
	if err != nil && ctx.Err() == nil {
		j.e.Warn("'boxbuild allow' did not fully work for this box: %v", err)
	}
}

// followLog copies the gateway's log to where a run has its own, and counts it in the history, until the gateway stops.
func (j *job) followLog(ctx context.Context, id, since string) {
	file := gateway.LogFile(j.e.State.Path(state.GatewayLogs, j.Start.ID+".jsonl"))
	tally := j.e.History().Tally(j.Start.ID, string(file))
	log, written := io.Pipe()
	defer func() { _ = log.Close() }()
	go func() {
		_ = written.CloseWithError(j.e.Logs(ctx, id, client.ContainerLogsOptions{Follow: true, Since: since}, written, io.Discard))
	}()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		// The engine still has the log if this disk is full.
		_, _ = fmt.Fprintf(file, "%s\n", lines.Bytes())
		gateway.ReadContact(lines.Bytes(), func(c gateway.Contact) { container.Count(tally, c) })
	}
	if err := tally.Close(); err != nil {
		j.e.Warn("the history is incomplete: %v", err)
	}
}
