package runtime

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/moby/moby/api/pkg/stdcopy"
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

// Logs copies the output of a sandbox's command and of its opencode server. The
// output of Exec is not among it. It works on a stopped sandbox too.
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
	request := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: opts.Follow}
	if tail := *cmp.Or(opts.Tail, new(100)); tail >= 0 {
		request.Tail = strconv.Itoa(tail)
	}
	logs, err := s.engine.client.ContainerLogs(ctx, box.ContainerID, request)
	if err == nil {
		defer func() { _ = logs.Close() }()
		_, err = stdcopy.StdCopy(outputWriter{opts.Stdout}, outputWriter{opts.Stderr}, logs)
	}
	if _, ours := errors.AsType[outputError](err); ours {
		return err
	}
	return cmp.Or(context.Cause(ctx), engineError("read the sandbox's logs", err))
}
