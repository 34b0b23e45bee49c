package sandbox

import (
	"context"
	"errors"
	"io"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// startServices starts the services of a container that has just started, and stops it if they fail.
func (s *Sandboxes) startServices(ctx context.Context, box *Sandbox, p *plan.Plan) error {
	err := s.engine.StartServices(ctx, p)
	if err == nil || errors.Is(err, fault.ErrUnavailable) {
		return err
	}
	ctx, cancel := container.CleanupContext(ctx)
	defer cancel()
	box, stopErr := s.reconcileAfter(ctx, box, intent{Event: EventStarted})
	if stopErr == nil && box != nil {
		_, stopErr = s.stop(ctx, box, intent{Event: EventError, Reason: "its services did not start: see 'boxbuild logs'"}, 0)
	}
	return errors.Join(err, stopErr)
}

// startWasInterrupted reports whether a sandbox is running with no process left to start its
// services. While a start is in progress, the result is meaningless.
func (s *Sandboxes) startWasInterrupted(ctx context.Context, box *Sandbox) bool {
	if !box.Running || len(box.Services) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, container.StopGrace)
	defer cancel()
	return s.engine.AwaitsServices(ctx, box.running())
}

// stopIfInterrupted stops a sandbox whose start was interrupted, so that it can be
// started again. Its command has not begun, so nothing is lost.
func (s *Sandboxes) stopIfInterrupted(ctx context.Context, box *Sandbox) (*Sandbox, error) {
	if !s.startWasInterrupted(ctx, box) {
		return box, nil
	}
	stopped, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: "its start was interrupted"}, 0)
	if err == nil {
		s.guardEnd(box)
	}
	return stopped, err
}

// endServices is for a sandbox that is not running.
func (s *Sandboxes) endServices(ctx context.Context, box *Sandbox, report bool) error {
	if len(box.Services) == 0 {
		return nil
	}
	return s.engine.EndServices(ctx, box.ContainerName, report)
}

func (s *Sandboxes) removeServices(ctx context.Context, box *Sandbox) error {
	if err := s.endServices(ctx, box, false); err != nil || len(box.Services) == 0 {
		return err
	}
	return s.engine.RemoveServiceData(ctx, box.ID)
}

// measureServices adds their data to what the disk limit counts.
func (s *Sandboxes) measureServices(ctx context.Context, box *Sandbox, h *Health) error {
	if len(box.Services) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, duTimeout)
	defer cancel()
	size, problem := s.engine.CheckServices(ctx, box.ContainerName, box.Services)
	h.DiskBytes += size
	if s.startWasInterrupted(ctx, box) {
		return errors.New("its start was interrupted before its services answered; start it again")
	}
	return problem
}

// ServiceLog copies the output of the latest start of a sandbox's service.
func (s *Sandboxes) ServiceLog(ctx context.Context, workspaceID, name string, follow bool, w io.Writer) error {
	box, err := s.current(ctx, workspaceID)
	if err != nil {
		return err
	} else if box == nil {
		return noSandbox(workspaceID)
	}
	return s.engine.ServiceLog(ctx, box.ID, name, follow, w)
}
