package sandbox

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/allow"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/wait"
)

// A sandbox's gateway runs in its keeper, or in a monitor that has what it needs. Two leases
// decide between them: whoever serves has the first, and a monitor takes the second before it asks for the first.
func (box *Sandbox) gatewayLease() string { return box.ID + "-gateway" }
func (box *Sandbox) monitorLease() string { return box.ID + "-monitor" }

const (
	// monitorPatience is how long a start waits for a running monitor to take the sandbox or leave it.
	monitorPatience = 10 * time.Second
	// connectTimeout is longer than a gateway's own wait for its relay, whose error has the cause.
	connectTimeout = time.Minute
)

// The notes that the processes which serve a sandbox leave for each other, in keepers-v1.
const (
	// noteReason is why a keeper stopped the sandbox.
	noteReason = "reason"
	// noteSeen is the start on which a monitor has last decided.
	noteSeen = "seen"
	// noteKey is the keyMark of the key that the keeper serves with.
	noteKey = "mark"
	// noteSummary follows a name of its own for each gateway that a keeper has had.
	noteSummary = "summary"
)

func (s *Sandboxes) noteFile(box *Sandbox, note string) string {
	return filepath.Join(s.dir, "keepers-v1", box.ID+"."+note)
}

// readNote returns "" for a note that is missing.
func (s *Sandboxes) readNote(box *Sandbox, note string) string {
	content, _ := files.Read(s.noteFile(box, note), maxKeeperOutput)
	return string(content)
}

func (box *Sandbox) startMark() string { return box.StartedAt.UTC().Format(time.RFC3339Nano) }

// serveGateway is a sandbox's gateway, for the start that found describes. The caller has the lease.
func (s *Sandboxes) serveGateway(ctx context.Context, box *Sandbox, found *api.InspectResponse, p *plan.Plan, opts container.ServeOptions) (summary string, err error) {
	opts.StartedAt, opts.AllowCommand = container.EngineTime(found.State.StartedAt), "boxbuild allow --sandbox "+box.WorkspaceID
	return s.engine.ServeGateway(ctx, box.running(), p, opts)
}

// checkHostSide refuses a start whose gateway nothing could serve.
func (s *Sandboxes) checkHostSide(host hostSide) error {
	if host.awaitsMonitor || s.monitorLock().Held() {
		return nil
	}
	return host.lacks
}

// connect returns once a running sandbox has its gateway: a monitor's, or else that of k, which may be nil.
func (s *Sandboxes) connect(ctx context.Context, box *Sandbox, p *plan.Plan, host hostSide, k *keeperProcess) error {
	if !p.Network.NeedsGateway() {
		return nil
	}
	for deadline := time.Now().Add(monitorPatience); s.monitorLock().Held() && s.readNote(box, noteSeen) != box.startMark() && time.Now().Before(deadline); {
		if !wait.For(ctx, 10*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	k.serve()
	if host.lacks != nil && !s.engine.State.Alive(box.monitorLease()) {
		if !host.awaitsMonitor {
			return host.lacks
		}
		s.engine.Warn("sandbox %q has no gateway until it is started again, or 'boxbuild sandbox monitor' runs, with what it lacks: %v", box.WorkspaceID, host.lacks)
		return nil
	}
	return s.awaitRelay(ctx, box, p, k)
}

// awaitRelay is no error for a sandbox that ends meanwhile.
func (s *Sandboxes) awaitRelay(ctx context.Context, box *Sandbox, p *plan.Plan, k *keeperProcess) error {
	waiting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	timeout := time.AfterFunc(connectTimeout, func() { fail(errors.New("its gateway did not connect; if a monitor runs, see what that printed")) })
	defer timeout.Stop()
	go func() {
		select {
		case err := <-k.gatewayFailed():
			fail(err)
		case <-waiting.Done():
		}
	}()
	for {
		if out, err := s.engine.Probe(waiting, box.running(), p.Helper.AwaitRelay()); err == nil && out.ExitCode == 0 {
			return nil
		}
		if found, err := s.container(ctx, box.ContainerID); found == nil || !alive(found.State.Status) {
			return cmp.Or(context.Cause(ctx), err)
		}
		// Otherwise the box's own command has killed the wait.
		if !wait.For(waiting, 100*time.Millisecond) {
			return fault.Errorf("sandbox %q has no network: %w", box.WorkspaceID, context.Cause(waiting))
		}
	}
}

// reportGateway waits for the gateway of a sandbox that has ended, and reports what the keepers' gateways
// have refused and counted. A monitor reports its own.
func (s *Sandboxes) reportGateway(box *Sandbox) {
	if !s.engine.State.Alive(box.monitorLease()) {
		ctx, cancel := context.WithTimeout(context.Background(), container.StopGrace)
		defer cancel()
		s.engine.State.AwaitEnd(ctx, box.gatewayLease())
		s.engine.State.AwaitEnd(ctx, box.monitorLease())
	}
	dir := filepath.Dir(s.noteFile(box, noteSummary))
	names, _ := state.List(dir, "."+noteSummary)
	for _, name := range names {
		if id, _, _ := strings.Cut(name, "."); id == box.ID {
			path := filepath.Join(dir, name+"."+noteSummary)
			if summary, _ := files.Read(path, maxKeeperOutput); len(summary) > 0 {
				s.engine.Warn("%s: %s", box.running().Name, summary)
			}
			_ = state.Remove(path)
		}
	}
}

// forgetGateway is for a sandbox that is destroyed.
func (s *Sandboxes) forgetGateway(box *Sandbox) {
	given.Delete(box.ID)
	_ = state.Remove(s.noteFile(box, noteSeen), s.noteFile(box, noteKey))
	_ = allow.Of(s.engine.State, box.ID).Remove()
	_ = s.engine.RemoveTokenCount(box.ID)
}
