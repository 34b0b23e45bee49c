package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

const (
	maxReason = 1024
	maxGrace  = 24 * time.Hour
)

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

// prepareMounts matters because the engine resolves each path again at every start.
// Another box that mounts the parent folder could have swapped one for a symlink.
func (s *Sandboxes) prepareMounts(box *Sandbox, p *plan.Plan) error {
	folders := p.Workspace.Folders
	for i, m := range folders {
		if _, err := os.Lstat(m.Source); err != nil {
			what := m.Target
			if i < len(box.Repos) {
				what = "the repository " + box.Repos[i].Name
			}
			return fault.Of(fault.ErrNotFound, "cannot mount %s; put it back, or destroy the sandbox and create it again (%w)", what, err)
		}
		if err := checkUnlinked(m.Source); err != nil {
			return err
		}
	}
	if err := s.guardStart(box, p.Workspace); err != nil {
		return err
	}
	// The same applies to what is mounted from inside those folders, such as the folder of a hidden file.
	for _, inner := range p.Box.Mounts {
		if inner.Volume {
			if err := workspace.MakeMountPoint(folders, inner.Target); err != nil {
				return err
			}
			continue
		}
		if !folders.Contain(inner.Source) {
			continue
		}
		if err := checkUnlinked(inner.Source); err != nil {
			return err
		}
		// Some engines would create a root-owned folder in its place.
		if _, err := os.Lstat(inner.Source); err != nil {
			return fault.Of(fault.ErrNotFound, "cannot mount %s; put it back, or destroy the sandbox and create it again (%w)", inner.Target, err)
		}
	}
	return nil
}

func checkUnlinked(path string) error {
	if now := files.RealPath(path); now != path {
		return fault.Invalid("%s has become a symlink since the sandbox was created, and leads to %s; put it back, or destroy the sandbox and create it again", path, now)
	}
	return nil
}

// StopOptions is documented as runtime.StopOptions.
type StopOptions struct {
	Reason string
	Grace  *time.Duration
}

// Stop stops a sandbox and keeps its volumes.
func (s *Sandboxes) Stop(ctx context.Context, workspaceID string, opts StopOptions) (Sandbox, error) {
	grace := *cmp.Or(opts.Grace, new(container.StopGrace))
	if grace < 0 || grace > maxGrace {
		return Sandbox{}, fault.Invalid("a grace period of %v is out of range; give one from 0 to 24 hours", grace)
	}
	if len(opts.Reason) > maxReason {
		return Sandbox{}, fault.Invalid("the reason is over the limit of %d bytes; shorten it", maxReason)
	}
	return s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
		box, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: cmp.Or(opts.Reason, "requested")}, grace)
		if box != nil && !box.Running {
			s.guardEnd(box)
		}
		return box, err
	})
}

func (s *Sandboxes) stop(ctx context.Context, box *Sandbox, why intent, grace time.Duration) (*Sandbox, error) {
	if !box.Running {
		return box, nil
	}
	stored := why
	stored.Until = time.Now().Add(grace + 30*time.Second)
	// A full disk must not prevent stopping the sandbox that is filling it. Without the
	// intent, a crash here loses only the reason.
	_ = s.writeIntent(box, stored)
	_, err := s.engine.Client.ContainerStop(ctx, box.ContainerID, client.ContainerStopOptions{Timeout: new(int(math.Ceil(grace.Seconds())))})
	if err != nil && !errdefs.IsNotFound(err) {
		return nil, fault.Engine("stop the sandbox", err)
	}
	if err := s.endServices(ctx, box, why.Event == EventStopped); err != nil {
		s.engine.Warn("%v; the next start will try again", err)
	}
	// On a full disk the log can be behind box, so start from what it holds.
	logged, err := s.recorded(ctx, box.WorkspaceID)
	if err != nil {
		return nil, err
	}
	return s.reconcileAfter(ctx, cmp.Or(logged, box), why)
}

// DestroyOptions is documented as runtime.DestroyOptions.
type DestroyOptions struct {
	Forget      bool
	DiscardWork bool
}

// Destroy removes a sandbox and its own volumes, even while it runs, and never a
// repository.
func (s *Sandboxes) Destroy(ctx context.Context, workspaceID string, opts DestroyOptions) (existed bool, err error) {
	unlock, err := s.lock(ctx, workspaceID, false)
	if errors.Is(err, errSandboxBusy) {
		s.killIfStopping(ctx, workspaceID)
		unlock, err = s.lock(ctx, workspaceID, true)
	}
	if err != nil {
		return false, err
	}
	defer unlock()
	box, err := s.reconcile(ctx, workspaceID)
	forgotten := opts.Forget && errors.Is(err, errOtherEngine)
	if forgotten {
		err = nil
	}
	if box != nil {
		err = s.warnIfDiskFull(err)
	}
	if err != nil || box == nil {
		return false, err
	}
	if !forgotten && !opts.DiscardWork {
		if err := s.protectWorktrees(ctx, box); err != nil {
			return true, err
		}
	}
	// A full disk is a good reason to destroy a sandbox, so it must not prevent
	// that. Without the intent, a crash here looks like a manual removal.
	_ = s.writeIntent(box, intent{Event: EventDestroyed})
	if err := s.remove(ctx, box); err != nil {
		return true, err
	}
	s.releaseClones(ctx, box, opts.DiscardWork)
	return true, nil
}

// killIfStopping saves Destroy from waiting out the grace period of a stop in progress.
func (s *Sandboxes) killIfStopping(ctx context.Context, workspaceID string) {
	box, _ := s.recorded(ctx, workspaceID)
	if box == nil {
		return
	}
	if begun, _ := s.readIntent(box); !begun.Until.IsZero() {
		_, _ = s.engine.Client.ContainerKill(ctx, box.ContainerID, client.ContainerKillOptions{})
	}
}

// remove destroys a sandbox. Each step can be repeated.
func (s *Sandboxes) remove(ctx context.Context, box *Sandbox) error {
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	err := s.removeFromEngine(ctx, box)
	if errors.Is(err, fault.ErrUnavailable) || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	} else if err != nil {
		// If it stayed, the intent would make every later list fail in the same way.
		return errors.Join(err, s.clearIntent(box.WorkspaceID))
	}
	s.guardEnd(box)
	s.forgetGateway(box)
	s.engine.EndRecording(ctx, box.ID, container.Ending{At: time.Now(), Seen: true})
	if _, err := s.record(ctx, box, Event{Type: EventDestroyed}); err != nil {
		return err
	}
	return s.removeIntent(box.WorkspaceID)
}

func (s *Sandboxes) removeFromEngine(ctx context.Context, box *Sandbox) error {
	if err := s.removeServices(ctx, box); err != nil {
		return err
	}
	// A removal that a killed process began may still be in progress.
	for box.ContainerID != "" {
		if err := s.engine.Remove(ctx, box.ContainerID); err != nil {
			return err
		}
		if found, err := s.container(ctx, box.ContainerID); err != nil {
			return err
		} else if found == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	if box.Network == plan.Open {
		if err := s.engine.RemoveNetwork(ctx, box.ContainerName); err != nil {
			return err
		}
	}
	// The volumes outlive a container that was removed by hand.
	for _, name := range box.Volumes {
		err := s.engine.RemoveVolume(ctx, name)
		if errdefs.IsConflict(err) {
			s.engine.Warn("a volume of sandbox %q stays, since another container uses it: %v", box.WorkspaceID, err)
		} else if err != nil {
			return fault.Engine("remove the volume "+name, err)
		}
	}
	return nil
}
