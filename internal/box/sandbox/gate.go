package sandbox

import (
	"context"
	"errors"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
)

// startWasInterrupted reports whether a sandbox waits at its gate, with no process left to open it.
// While a start is in progress, the result is meaningless. A box that cannot be asked is not reported.
func (s *Sandboxes) startWasInterrupted(ctx context.Context, box *Sandbox, p *plan.Plan) bool {
	if !box.Running || p.Gate == (helper.Gate{}) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, container.StopGrace)
	defer cancel()
	out, _ := s.engine.Probe(ctx, box.running(), p.Helper.Held())
	return helper.IsHeld(out.Stdout)
}

// stopIfInterrupted stops a sandbox whose start was interrupted, so that it can be
// started again. Its command has not begun.
func (s *Sandboxes) stopIfInterrupted(ctx context.Context, box *Sandbox, p *plan.Plan) (*Sandbox, error) {
	// A new keeper opens a gate that waits only for covers, and that spares the sandbox's execs.
	keeperSuffices := !p.Gate.Services && gitguard.Begun(s.engine.State, box.ID)
	if keeperSuffices || !s.startWasInterrupted(ctx, box, p) {
		return box, nil
	}
	stopped, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: "its start was interrupted"}, 0)
	if err == nil {
		s.guardEnd(box)
	}
	return stopped, err
}

// checkGate is part of a health check.
func (s *Sandboxes) checkGate(ctx context.Context, box *Sandbox) error {
	found, err := s.container(ctx, box.ContainerID)
	if found == nil {
		return err
	}
	p, err := s.planOf(ctx, box, found)
	if err == nil && s.startWasInterrupted(ctx, box, p) {
		return errors.New("its start was interrupted before its command could begin; start it again")
	}
	return err
}
