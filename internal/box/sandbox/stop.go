package sandbox

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
)

const (
	maxReason = 1024
	maxGrace  = 24 * time.Hour
)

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
