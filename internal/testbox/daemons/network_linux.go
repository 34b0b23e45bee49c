package daemons

import (
	"context"
	"io"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// startNetwork starts a daemon that only holds a network namespace, for others to share.
func startNetwork(t testing.TB) (*Daemon, cable) {
	t.Helper()
	d, cable := newDaemon(t), newCable()
	d.ownNetwork = true
	d.argv = []string{"sh", "-ec", "ip link set lo up; touch run/ready; exec sleep infinity"}
	d.ready = func(context.Context) error {
		_, err := os.Stat(d.path("run/ready"))
		return err
	}
	d.Start()
	cable.plugInto(d)
	return d, cable
}

// Lend makes a server on this machine's loopback answer at the same address in the daemon's network.
func (d *Daemon) Lend(address string) {
	d.t.Helper()
	namespace, err := os.Open(d.networkFile())
	require.NoError(d.t, err)
	defer func() { _ = namespace.Close() }()

	var listener net.Listener
	var inside errgroup.Group
	inside.Go(func() (err error) {
		// The thread stays locked, so it ends with this goroutine and runs no other.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			listener, err = net.Listen("tcp", address)
		}
		return err
	})
	require.NoError(d.t, inside.Wait())
	forwardAll(d.t, listener, address)
}

func forwardAll(t testing.TB, listener net.Listener, address string) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, address)
		}
	}()
}

func forward(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
