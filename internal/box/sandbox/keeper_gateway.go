package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/internal/wait"
)

// keyMark lets a monitor tell whether it has the key that a keeper serves with. Four bytes of a salted hash say nothing of the key itself.
func keyMark(box *Sandbox, n plan.Network, key func(variable string) string) string {
	variable := n.KeyVariable()
	if variable == "" {
		return ""
	}
	return text.ShortHash(box.ID + "\x00" + key(variable))[:8]
}

// keepGateway is a keeper's gateway until ctx ends. It stands by while a monitor has the sandbox, and
// leaves if another keeper has. After an error, the next start, exec or attach brings a new one.
func (s *Sandboxes) keepGateway(ctx context.Context, box *Sandbox, credentials gateway.Credentials) error {
	store := s.engine.State
	for ctx.Err() == nil {
		if store.Alive(box.monitorLease()) {
			store.AwaitEnd(ctx, box.monitorLease())
			wait.For(ctx, 10*time.Millisecond)
			continue
		}
		lease, err := store.TryLease(box.gatewayLease())
		if errors.Is(err, state.ErrLocked) && store.Alive(box.monitorLease()) {
			continue
		} else if errors.Is(err, state.ErrLocked) {
			return nil
		} else if err != nil {
			return err
		}
		yielded, err := s.serveUntilClaimed(ctx, box, credentials)
		lease.Release()
		switch {
		case errors.Is(err, fault.ErrUnavailable):
			// An engine may restart, and keep its containers running.
			wait.For(ctx, monitorTick)
		case !yielded:
			return err
		}
	}
	return nil
}

func (s *Sandboxes) serveUntilClaimed(running context.Context, box *Sandbox, credentials gateway.Credentials) (yielded bool, err error) {
	found, err := s.container(running, box.ContainerID)
	if found == nil || !alive(found.State.Status) {
		return false, err
	}
	p, err := s.planOf(running, box, found)
	if err != nil {
		return false, err
	}
	key := func(variable string) string { return credentials.Values[variable] }
	// On a full disk the notes are lost, and the sandbox must still be served.
	if mark := keyMark(box, p.Network, key); mark != s.readNote(box, noteKey) {
		_ = state.WriteFile(s.noteFile(box, noteKey), []byte(mark))
	}
	summaryFile := s.noteFile(box, fmt.Sprint(time.Now().UnixNano(), ".", noteSummary))
	keep := func(summary string) {
		if summary != "" {
			_ = state.WriteFile(summaryFile, []byte(summary))
		}
	}

	ctx, cancel := context.WithCancel(running)
	defer cancel()
	go func() {
		defer cancel()
		for wait.For(ctx, monitorTick) && !s.engine.State.Alive(box.monitorLease()) {
		}
	}()
	var warnings []string
	serving := New(&container.Engine{Client: s.engine.Client, State: s.engine.State, Namer: s.engine.Namer, OnWarn: func(w string) { warnings = append(warnings, w) }})
	summary, err := serving.serveGateway(ctx, box, found, p, container.ServeOptions{Gateway: container.Gateway{Key: key, Logins: credentials.Logins}, Progress: keep})
	keep(strings.TrimSpace(strings.Join(append(warnings, summary), "\n")))
	return ctx.Err() != nil, err
}
