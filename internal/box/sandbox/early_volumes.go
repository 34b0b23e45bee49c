package sandbox

import (
	"cmp"
	"context"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/warm"
)

// A sandbox exists once its container does. So its volumes are filled before that, and a half-made
// copy is never a sandbox's. An intent names them meanwhile, in case this process is killed.

func (s *Sandboxes) earlyVolumes(box *Sandbox) warm.Volumes {
	return warm.Volumes{
		Owner: box.ID, State: plan.SandboxState(box.ID), Prefix: plan.SandboxPrefix + box.ID, Labels: s.identity(box),
		Before: func() error { return s.writeIntent(box, intent{Event: EventCreated}) },
	}
}

// abandonCreate removes the volumes of a create that made no container, and the workspace's intent. The caller holds the lock.
func (s *Sandboxes) abandonCreate(ctx context.Context, workspaceID string) error {
	var stored storedIntent
	err := intentFormat.Read(s.intentPath(workspaceID), &stored, &stored.Format)
	if err == nil && stored.Event == EventCreated && container.PlainName().MatchString(stored.SandboxID) {
		// This ends the task that was filling them.
		s.engine.ReapOrphans(ctx)
		names, err := s.engine.VolumeNames(ctx, "the volumes of an unfinished sandbox", plan.SandboxPrefix+stored.SandboxID)
		if err != nil {
			return err
		}
		if err := cmp.Or(s.engine.RemoveVolumes(ctx, workspaceID, names), s.engine.RemoveServiceData(ctx, stored.SandboxID)); err != nil {
			return err
		}
	}
	return s.removeIntent(workspaceID)
}
