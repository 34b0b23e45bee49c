package builder

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/engine"
)

// builtIn connects to the BuildKit inside dockerd, as buildx does.
func builtIn(ctx context.Context, eng *engine.Client) (*Builder, error) {
	const where = "Docker's built-in BuildKit"
	c, err := client.New(ctx, "",
		client.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			// gRPC cancels ctx once it is connected, which would end an ssh command.
			return eng.DialHijack(context.WithoutCancel(ctx), "/grpc", "h2c", nil)
		}),
		client.WithSessionDialer(func(ctx context.Context, proto string, meta map[string][]string) (net.Conn, error) {
			return eng.DialHijack(ctx, "/session", proto, meta)
		}))
	if err != nil {
		return nil, err
	}
	b, err := handshake(ctx, c, where)
	if errors.Is(err, errTooOld) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", where, err)
	}
	b.InEngine = true
	return b, nil
}
