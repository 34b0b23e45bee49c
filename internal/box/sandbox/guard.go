package sandbox

import (
	"time"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
)

// guardOf returns how a sandbox's folders are guarded at each start.
func (s *Sandboxes) guardOf(box *Sandbox, w plan.Workspace) gitguard.Options {
	return detached.Guard(s.engine.State, box.ID, len(box.Repos), w)
}

// guardStart records what the repositories hold before the box can change it.
func (s *Sandboxes) guardStart(box *Sandbox, w plan.Workspace) error {
	if len(w.Folders) == 0 {
		return nil
	}
	s.awaitKeeper(box)
	if _, err := s.findHidden(w); err != nil {
		return err
	}
	_, err := s.engine.BeginGuard(s.guardOf(box, w))
	return err
}

func (s *Sandboxes) findHidden(w plan.Workspace) ([]string, error) {
	return workspace.FindHidden(s.engine.State, listing.In(s.engine.State), w.Folders.Sources(), detached.HideRules(w), s.engine.Warn)
}

// coversJob returns nil for a sandbox that has no folder of the host.
func (s *Sandboxes) coversJob(box *Sandbox, found *api.InspectResponse, p *plan.Plan) *coversJob {
	if len(p.Workspace.Folders) == 0 {
		return nil
	}
	var started time.Time
	if alive(found.State.Status) {
		started = container.EngineTime(found.State.StartedAt)
	}
	return &coversJob{
		Folders:     detached.NewFolders(s.guardOf(box, p.Workspace), p.Workspace, started),
		ContainerID: box.ContainerID, Reason: s.noteFile(box, noteReason), Intent: s.intentPath(box.WorkspaceID), OpenGate: p.Gate.Covers,
	}
}

// guardEnd reports what has changed since the first start after the last report. It
// reports each change once, so only Stop and Destroy call it, whose caller expects a
// report, even when the sandbox ended by itself long before.
func (s *Sandboxes) guardEnd(box *Sandbox) {
	s.awaitKeeper(box)
	s.reportGateway(box)
	s.engine.EndGuard(box.running().Name+": ", box.ID, func() ([]gitguard.Change, error) { return gitguard.End(s.engine.State, box.ID) })
}
