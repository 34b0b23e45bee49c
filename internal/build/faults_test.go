package build

import (
	"context"
	"io"
	"os"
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

	"boxbuild/internal/builder"
	"boxbuild/internal/solve"
	"boxbuild/llb"
	"boxbuild/pins"
)

func TestAnInputThatCannotBeReadEndsTheBuild(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	plan := b.plan(harnessFolder(t, "true"))
	fetcher, err := b.Fetcher()
	require.NoError(t, err)
	inputs, err := newSupplier(t.Context(), fetcher, []*Plan{plan})
	require.NoError(t, err)
	builder, err := b.options.Connect(t.Context())
	require.NoError(t, err)
	defer func() { _ = builder.Close() }()

	_, err = solve.Solve(t.Context(), solve.Request{
		Builder: builder,
		Targets: []solve.Target{{Image: plan.Recipe}},
		Supply: func(ctx context.Context, file llb.File) (solve.Content, error) {
			content, err := inputs.supply(ctx, file)
			if _, harness := file.Pin.(pins.Harness); harness {
				content.Open = func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(syscall.EIO)), nil }
			}
			return content, err
		},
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
	b.options.Connect = func(ctx context.Context) (*builder.Builder, error) {
		c, err := client.New(ctx, os.Getenv("BUILDKIT_HOST"), client.WithGRPCDialOption(grpc.WithChainUnaryInterceptor(cancelFirst)))
		return &builder.Builder{Client: c}, err
	}
	outcome, err := b.build(b.plan(harnessFolder(t, "mkdir -p ~/.config/opencode")))
	require.NoError(t, err)
	assert.True(t, outcome.Built)
	assert.Greater(t, solves.Load(), int32(1))
}
