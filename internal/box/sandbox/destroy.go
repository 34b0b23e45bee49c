package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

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
