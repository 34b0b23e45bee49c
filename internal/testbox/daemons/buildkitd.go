package daemons

import (
	"context"
	"testing"

	"github.com/moby/buildkit/client"
)

// Buildkit is a buildkitd that starts with an empty cache. It shares the
// machine's network, so it reaches a [Registry].
type Buildkit struct {
	*Daemon
	// Addr is for --addr or BUILDKIT_HOST.
	Addr string
	// TLSAddr is a second address, which demands a client certificate. Only
	// [StartBuildkitTLS] sets it.
	TLSAddr string
}

// StartBuildkit starts the pinned buildkitd.
func StartBuildkit(t testing.TB) *Buildkit {
	t.Helper()
	b := newBuildkit(t)
	b.Start()
	return b
}

// StartBuildkitTLS starts one that also listens on TCP, with mutual TLS.
func StartBuildkitTLS(t testing.TB, certs Certs) *Buildkit {
	t.Helper()
	b := newBuildkit(t)
	b.TLSAddr = "tcp://" + FreeAddress(t)
	b.argv = append(b.argv, "--addr", b.TLSAddr, "--tlscacert", certs.CA, "--tlscert", certs.ServerCert, "--tlskey", certs.ServerKey)
	b.Start()
	return b
}

func newBuildkit(t testing.TB) *Buildkit {
	t.Helper()
	b := &Buildkit{Daemon: newDaemon(t)}
	b.Addr = "unix://" + b.path("run/buildkitd.sock")
	b.argv = []string{
		Tool(t, "buildkitd"), "--addr", b.Addr, "--root", b.path("data"),
		"--config", write(t, b.path("buildkitd.toml"), ""),
		"--otel-socket-path", b.path("run/otel.sock"),
		"--containerd-worker=false", "--oci-worker-net", "host",
		"--debug", // so that its log shows each step that it runs
	}
	b.ready = func(ctx context.Context) error {
		c, err := client.New(ctx, b.Addr)
		if err != nil {
			return err
		}
		defer func() { _ = c.Close() }()
		_, err = c.Info(ctx)
		return err
	}
	return b
}
