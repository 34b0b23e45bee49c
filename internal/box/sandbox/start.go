package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// StartOptions is documented as runtime.StartOptions.
type StartOptions struct {
	EnvFiles    []string
	NoSetup     bool
	SetupOutput io.Writer
}

// Start starts a sandbox, with what its volumes held when it stopped, and returns once
// it takes commands, its network works and its setup is done.
func (s *Sandboxes) Start(ctx context.Context, workspaceID string, opts StartOptions) (Sandbox, error) {
	var p *plan.Plan
	var started bool
	box, err := s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
		found, err := s.container(ctx, box.ContainerID)
		if err != nil {
			return nil, err
		} else if found == nil {
			return nil, fault.Of(fault.ErrNotFound, "sandbox %q: %s", workspaceID, containerGone)
		}
		if p, err = s.planOf(ctx, box, found); err != nil {
			return nil, err
		}
		if box, err = s.stopIfInterrupted(ctx, box, p); err != nil {
			return nil, err
		}
		if box.Running {
			return box, s.ensureKeeper(ctx, box, &opts, true)
		}
		started = true
		return s.start(ctx, box, found, p, opts)
	})
	if err != nil || !box.Running || p.Setup == nil {
		return box, err
	}
	return s.setUp(ctx, box, p, opts, started)
}

func (s *Sandboxes) start(ctx context.Context, box *Sandbox, found *api.InspectResponse, p *plan.Plan, opts StartOptions) (*Sandbox, error) {
	if _, err := contract.VersionOf(found.Config.Labels); err != nil {
		return nil, fault.Invalid("cannot start sandbox %q on its image: %w", box.WorkspaceID, err)
	}
	if err := s.renewPersonal(ctx, box, found, p); err != nil {
		return nil, err
	}
	host, err := s.findHostSide(ctx, box, found, p, opts)
	// Steps download, and so cannot wait for a gateway that comes later.
	host.awaitsMonitor = host.awaitsMonitor && (p.Setup == nil || opts.NoSetup)
	if err := cmp.Or(err, s.checkHostSide(host)); err != nil {
		return nil, err
	}
	// A sandbox that ended by itself has left its gateway's summary and its services' containers behind.
	s.reportGateway(box)
	if err := s.endServices(ctx, box, false); err != nil {
		return nil, err
	}
	if err := s.prepareMounts(box, p); err != nil {
		return nil, s.failed(ctx, box, err)
	}
	if err := s.engine.RestoreNetwork(ctx, p); err != nil {
		return nil, s.failed(ctx, box, err)
	}
	if err := s.writeIntent(box, intent{Event: EventStarted}); err != nil {
		return nil, err
	}
	lease, err := s.takeLease(ctx, box)
	if err == nil {
		defer lease.Release()
		err = s.beginRecording(ctx, box, found, p, history.Entry{Kind: history.KindSandbox})
	}
	if err != nil {
		return nil, errors.Join(err, s.clearIntent(box.WorkspaceID))
	}
	// No deadline: an engine that starts a hundred containers at once is slow.
	caller := ctx
	ctx, cancel := container.WithGracePeriod(ctx, container.CleanupTimeout)
	defer cancel()
	k, err := s.startKeeper(box, found, p, lease, host.credentials)
	defer k.serve()
	if err == nil {
		err = s.startCovered(ctx, box, k)
	}
	if errors.Is(err, fault.ErrUnavailable) {
		return nil, err
	} else if err != nil {
		s.endFailedStart(ctx, box, found, err)
		return nil, errors.Join(s.failed(ctx, box, err), s.clearIntent(box.WorkspaceID))
	}
	if err := s.startServices(ctx, box, p); err != nil {
		return nil, err
	}
	// This fails if the container has ended already, which is explained next.
	ready, cancel := context.WithTimeout(ctx, container.CleanupTimeout/2)
	defer cancel()
	_, _ = s.engine.Probe(ready, box.running(), p.Helper.AwaitStart())

	box, err = s.reconcileAfter(ctx, box, intent{Event: EventStarted})
	if err == nil && box != nil && box.Running && p.Network.NeedsGateway() {
		if err := s.connect(caller, box, p, host, k); err != nil {
			return nil, s.stopUnconnected(caller, box, err)
		}
		// Its command has begun only now, and may have failed already.
		box, err = s.reconcileAfter(ctx, box, intent{})
	}
	if err == nil && box != nil && box.Status == StatusError {
		return nil, fault.Of(fault.ErrNotRunning, "sandbox %q ended as soon as it started: %s", box.WorkspaceID, box.Error)
	}
	return box, err
}

// stopUnconnected stops a sandbox that has started and got no gateway, and returns that cause.
func (s *Sandboxes) stopUnconnected(ctx context.Context, box *Sandbox, cause error) error {
	if ctx.Err() != nil || errors.Is(cause, fault.ErrUnavailable) {
		return cause
	}
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	_, err := s.stop(ctx, box, intent{Event: EventError, Reason: fmt.Sprintf("%.*s", maxReason, s.engine.Namer.Error(cause))}, 0)
	return errors.Join(cause, err)
}

// startCovered starts a sandbox's container with its keeper's covers, or not at all.
func (s *Sandboxes) startCovered(ctx context.Context, box *Sandbox, k *keeperProcess) error {
	err := s.engine.Start(ctx, box.ContainerID)
	if !s.monitorLock().Held() {
		// The relay then starts while the covers are checked.
		k.serve()
	}
	uncovered := k.covered(ctx)
	if err == nil && uncovered != nil {
		_, _ = s.engine.Client.ContainerStop(ctx, box.ContainerID, client.ContainerStopOptions{Timeout: new(0)})
		return uncovered
	}
	return err
}

// failed records why a sandbox did not start, and returns that cause.
func (s *Sandboxes) failed(ctx context.Context, box *Sandbox, cause error) error {
	_, err := s.record(ctx, box, Event{Type: EventError, Error: s.engine.Namer.Error(cause)})
	return errors.Join(cause, err)
}
