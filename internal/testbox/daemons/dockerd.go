package daemons

import (
	"context"
	"fmt"
	"testing"

	"github.com/moby/moby/client"
)

// Engine is a container engine that starts with no images. It has a network
// namespace of its own, because a second dockerd would take over the first
// one's bridge. So neither it nor its containers reach anything outside.
type Engine struct {
	*Daemon
	// Host is for DOCKER_HOST.
	Host string
}

// StartDocker starts the machine's own dockerd a second time.
func StartDocker(t testing.TB) *Engine {
	t.Helper()
	e := newEngine(t)
	e.dockerd(Tool(t, "dockerd"), "{}")
	e.Start()
	return e
}

// StartGVisor is StartDocker with the runtime runsc. That uses the kernel's network stack, in
// the container's namespace, since Debian's runsc cannot set up its own on a recent kernel.
func StartGVisor(t testing.TB) *Engine {
	t.Helper()
	e := newEngine(t)
	e.dockerd(Tool(t, "dockerd"), fmt.Sprintf(`{"runtimes": {"runsc": {"path": %q, "runtimeArgs": ["--network=host"]}}}`, Tool(t, "runsc")))
	e.Start()
	return e
}

func newEngine(t testing.TB) *Engine {
	t.Helper()
	e := &Engine{Daemon: newDaemon(t)}
	e.Host = "unix://" + e.path("run/engine.sock")
	e.ownNetwork = true
	e.ready = func(ctx context.Context) error {
		c, err := client.New(client.WithHost(e.Host))
		if err != nil {
			return err
		}
		defer func() { _ = c.Close() }()
		_, err = c.Ping(ctx, client.PingOptions{})
		return err
	}
	return e
}

// dockerd hides the machine's containerd, which dockerd would otherwise share.
func (e *Engine) dockerd(program, config string) {
	e.argv = []string{
		"sh", "-ec", `mkdir -p /run/containerd; mount -t tmpfs none /run/containerd; ip link set lo up; exec "$@"`, "sh",
		program, "--host", e.Host, "--config-file", write(e.t, e.path("daemon.json"), config),
		"--data-root", e.path("data"), "--exec-root", e.path("run/exec"), "--pidfile", e.path("run/pid"),
	}
}
