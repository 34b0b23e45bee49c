package sandbox

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"github.com/moby/moby/client"
)

// LogsOptions is documented as runtime.LogsOptions.
type LogsOptions struct {
	Stdout, Stderr io.Writer
	Tail           *int
	Follow         bool
}

// Logs copies the output of a sandbox's command and of its agent's server.
func (s *Sandboxes) Logs(ctx context.Context, workspaceID string, opts LogsOptions) error {
	box, err := s.Named(ctx, workspaceID)
	if err != nil {
		return err
	} else if box.ContainerID == "" {
		return notRunning(&box)
	}
	request := client.ContainerLogsOptions{Follow: opts.Follow}
	if tail := *cmp.Or(opts.Tail, new(100)); tail >= 0 {
		request.Tail = strconv.Itoa(tail)
	}
	return s.engine.Logs(ctx, box.ContainerID, request, opts.Stdout, opts.Stderr)
}
