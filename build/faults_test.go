package build

import (
	"context"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	control "github.com/moby/buildkit/api/services/control"
	"github.com/moby/buildkit/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/llb"
)

func TestAnInputThatCannotBeReadEndsTheBuild(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	err := b.solveTampered(b.plan(harnessFolder(t, "true")), func(file llb.File, content *solve.Content) {
		if strings.HasPrefix(file.Name, "harness.") {
			content.Open = func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(syscall.EIO)), nil }
		}
	})
	assert.ErrorIs(t, err, syscall.EIO)
}

func TestABuildThatTheBuilderCancelsIsRepeated(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	var solves atomic.Int32
	cancelFirst := func(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if method == control.Control_Solve_FullMethodName && solves.Add(1) == 1 {
			return status.Error(codes.Canceled, "context canceled")
		}
		return call(ctx, method, in, out, conn, options...)
	}
	b.connect = func(ctx context.Context) (*builder.Builder, error) {
		c, err := client.New(ctx, os.Getenv("BUILDKIT_HOST"), client.WithGRPCDialOption(grpc.WithChainUnaryInterceptor(cancelFirst)))
		return &builder.Builder{Client: c}, err
	}
	outcome, err := b.build(b.plan(harnessFolder(t, "mkdir -p ~/.config/opencode")))
	require.NoError(t, err)
	assert.True(t, outcome.Built)
	assert.Greater(t, solves.Load(), int32(1))
}
