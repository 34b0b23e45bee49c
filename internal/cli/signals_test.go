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
	assert.Equal(t, exitFailure, a.finish(ctx, nil, syscall.EPIPE), "a connection broke")

	require.NoError(t, reader.Close())
	err = a.printLine("name", "result")
	assert.Equal(t, 141, a.finish(context.Background(), nil, err))
	<-ctx.Done()
	assert.Equal(t, 141, a.finish(ctx, nil, ctx.Err()))
}
