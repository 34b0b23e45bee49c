package container

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// Output is what a command wrote, and how it ended.
type Output struct {
	Result
	Stdout, Stderr []byte
}

// Capture gives run two writers that keep up to limit bytes each, and fail beyond that.
func Capture(limit int, run func(stdout, stderr io.Writer) (Result, error)) (Output, error) {
	stdout := text.Head{Limit: limit, Full: fault.ErrOutputLimit}
	stderr := stdout
	result, err := run(&stdout, &stderr)
	return Output{result, stdout.Bytes(), stderr.Bytes()}, err
}

// Logs copies what the engine has kept of a container's output.
func (e *Engine) Logs(ctx context.Context, id string, request client.ContainerLogsOptions, stdout, stderr io.Writer) error {
	request.ShowStdout, request.ShowStderr = true, true
	logs, err := e.Client.ContainerLogs(ctx, id, request)
	if err == nil {
		defer func() { _ = logs.Close() }()
		stdout, stderr = guardedOutput(stdout, stderr)
		_, err = stdcopy.StdCopy(stdout, stderr, logs)
	}
	if _, ours := errors.AsType[outputError](err); ours {
		return err
	}
	return cmp.Or(context.Cause(ctx), fault.Engine("read the box's logs", err))
}
