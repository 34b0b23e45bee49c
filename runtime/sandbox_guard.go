package runtime

import (
	"context"

	"github.com/moby/moby/api/types/container"
)

func (s *Sandboxes) guardBefore(context.Context, *Sandbox, *container.InspectResponse) error {
	return nil
}

func (s *Sandboxes) guardAfter(context.Context, *Sandbox) error { return nil }
