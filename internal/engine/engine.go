// Package engine finds the container engine as the docker and podman commands
// find theirs, connects to it, and tells what kind of engine it is.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
)

// ErrUnavailable matches every error of [Connect] that means "no engine
// answered", as opposed to a setting that makes no sense.
var ErrUnavailable = fault.ErrUnavailable

// pingTimeout is generous because Podman and Docker Desktop start on demand.
const pingTimeout = 30 * time.Second

// Client is a connection to Docker or Podman. It is safe for concurrent use.
type Client struct {
	*client.Client

	endpoint   endpoint
	podman     atomic.Bool
	facts      lazy[Facts]
	podmanInfo lazy[podmanInfo]
}

type connectionKey struct{}

// WithOneConnection returns a context in which every [Connect] has the result of the first. So the parts
// of one command share a client, and what the engine has told it. Closing a client leaves it usable.
func WithOneConnection(ctx context.Context) context.Context {
	return context.WithValue(ctx, connectionKey{}, sync.OnceValues(func() (*Client, error) { return Connect(ctx) }))
}

// Connect finds the engine and checks, with one ping, that it answers.
func Connect(ctx context.Context) (*Client, error) {
	if connect, shared := ctx.Value(connectionKey{}).(func() (*Client, error)); shared {
		return connect()
	}
	candidates, err := find()
	if err != nil {
		return nil, err
	}
	return connectFirst(ctx, candidates)
}

// ConnectTo is [Connect] for the engine at host, in DOCKER_HOST's spelling.
func ConnectTo(ctx context.Context, host string) (*Client, error) {
	e, err := dockerHost(host, "the given address")
	if err != nil {
		return nil, err
	}
	return connect(ctx, e)
}

func connectFirst(ctx context.Context, candidates []endpoint) (*Client, error) {
	var first error
	for _, e := range candidates {
		c, err := connect(ctx, e)
		if !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return c, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

func connect(ctx context.Context, e endpoint) (*Client, error) {
	c := &Client{endpoint: e}
	opts := append(e.opts, client.WithHTTPResponseHook(func(r *http.Response) {
		if r.Header.Get("Libpod-Api-Version") != "" {
			c.podman.Store(true)
		}
	}))
	var err error
	if c.Client, err = client.New(opts...); err != nil {
		return nil, fmt.Errorf("cannot use the engine address %s (from %s): %w", e.host, e.origin, err)
	}

	pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	began := time.Now()
	ping, err := c.Ping(pingCtx, client.PingOptions{NegotiateAPIVersion: true})
	switch {
	case ctx.Err() != nil && time.Since(began) > time.Second:
		// Whoever gave up should learn what they were waiting for.
		err = fmt.Errorf("%w: %s has not answered; restart the engine (%w)", ErrUnavailable, e.host, ctx.Err())
	case ctx.Err() != nil:
		err = ctx.Err()
	case errdefs.IsInvalidArgument(err) && ping.APIVersion != "":
		err = fmt.Errorf("cannot use the engine at %s (Docker 20.10 or Podman 4 is the oldest that works): %w", e.host, err)
	case err != nil:
		err = unavailable(e, err)
	case ping.OSType == "windows":
		err = fmt.Errorf("the engine at %s runs Windows containers: switch it to Linux containers", e.host)
	default:
		return c, nil
	}
	_ = c.Close()
	return nil, err
}

// unavailable explains a failed ping. The library hides the cause, so a socket
// is dialled once more to learn it.
func unavailable(e endpoint, err error) error {
	where := e.host
	if !e.usual {
		where += " (from " + e.origin + ")"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %s did not answer within %s; restart the engine", ErrUnavailable, where, pingTimeout)
	}
	if path, ok := strings.CutPrefix(e.host, "unix://"); ok {
		conn, dialErr := net.DialTimeout("unix", path, time.Second)
		switch {
		case dialErr == nil:
			_ = conn.Close()
		case errors.Is(dialErr, os.ErrPermission):
			return fmt.Errorf("%w: permission denied on %s; join its group (sudo usermod -aG docker $USER, then log in again), or use rootless Podman", ErrUnavailable, where)
		case e.usual:
			return fmt.Errorf("%w: nothing listens at %s; start Docker (Docker Desktop, or: sudo systemctl start docker) or Podman (systemctl --user start podman.socket), or set DOCKER_HOST", ErrUnavailable, where)
		default:
			return fmt.Errorf("%w: nothing listens at %s; start that engine, or choose another", ErrUnavailable, where)
		}
	}
	return fmt.Errorf("%w: cannot reach %s: %w", ErrUnavailable, where, err)
}
