package cli

import (
	"context"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClosedOutputEndsACommandInOrder(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _ = writer.Close() }()
	a := &app{stdout: writer, stderr: writer, started: true}
	ctx, stop := a.interruptible()
	defer stop()
	exit := func(ctx context.Context, err error) int {
		code, _ := a.finish(ctx, nil, err)
		return code
	}
	assert.Equal(t, exitFailure, exit(ctx, syscall.EPIPE), "a connection broke")

	require.NoError(t, reader.Close())
	err = a.printLine("name", "result")
	assert.Equal(t, 141, exit(context.Background(), err))
	<-ctx.Done()
	assert.Equal(t, 141, exit(ctx, ctx.Err()))
}
