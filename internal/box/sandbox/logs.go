package sandbox

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"github.com/moby/moby/client"
)

// LogsOptions chooses logs, and says where they go.
type LogsOptions struct {
	// Stdout and Stderr take one Write for each line. Nil discards.
	Stdout, Stderr io.Writer
	// Tail is how many of the last lines to begin with. Nil is 100, and a
	// negative number is all.
	Tail *int
	// Follow goes on until the sandbox stops or the context ends.
	Follow bool
}

// Logs copies the output of a sandbox's command and of its agent's server.
func (s *Sandboxes) Logs(ctx context.Context, workspaceID string, opts LogsOptions) error {
	box, err := s.current(ctx, workspaceID)
	switch {
	case err != nil:
		return err
	case box == nil:
		return noSandbox(workspaceID)
	case box.ContainerID == "":
		return notRunning(box)
	}
	request := client.ContainerLogsOptions{Follow: opts.Follow}
	if tail := *cmp.Or(opts.Tail, new(100)); tail >= 0 {
		request.Tail = strconv.Itoa(tail)
	}
	return s.engine.Logs(ctx, box.ContainerID, request, opts.Stdout, opts.Stderr)
}
