package sandbox

import (
	"context"
	"slices"

	"boxbuild/internal/box/allow"
)

// RunningIn returns the sandboxes of a scope that are running.
func (s *Sandboxes) RunningIn(ctx context.Context, scope allow.Scope) ([]Sandbox, error) {
	boxes, err := s.List(ctx)
	if err != nil || len(boxes) == 0 {
		return nil, err
	}
	listed, err := s.containers(ctx)
	projects := map[string]string{}
	for _, c := range listed {
		projects[c.ID] = originOf(c.Labels).Project
	}
	return slices.DeleteFunc(boxes, func(box Sandbox) bool {
		return !box.Running || !scope.HasSandbox(box.repoFolders().Sources(), projects[box.ContainerID])
	}), err
}

// Served reports whether a sandbox has a gateway now.
func (s *Sandboxes) Served(box Sandbox) bool { return s.engine.State.Alive(box.gatewayLease()) }
