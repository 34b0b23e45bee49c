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
	if len(p.Services.All) == 0 {
		return nil
	}
	commands, err := p.Helper.ForServices(func(command []string) ([]byte, error) {
		out, err := s.engine.Probe(ctx, box.running(), command)
		return out.Stdout, err
	})
	if err == nil {
		complete := *p
		complete.Helper = commands
		err = s.engine.StartServices(ctx, &complete)
	}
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
	return problem
}

// ServiceLog copies the output of the latest start of a sandbox's service.
func (s *Sandboxes) ServiceLog(ctx context.Context, workspaceID, name string, follow bool, w io.Writer) error {
	box, err := s.Named(ctx, workspaceID)
	if err != nil {
		return err
	}
	return s.engine.ServiceLog(ctx, box.ID, name, follow, w)
}
