package e2e

import (
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

// echoServers listen on three addresses. Each reads to the end, and answers with
// its client's address and what it read. They outlive a SIGINT.
const echoServers = `
import select, signal, socket
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
servers = [socket.create_server(("127.0.0.1", 8000)), socket.create_server(("0.0.0.0", 8001))]
try:
    servers.append(socket.create_server(("::1", 8002), family=socket.AF_INET6))
except OSError:  # Older engines turn IPv6 off.
    servers.append(socket.create_server(("127.0.0.1", 8002)))
print("ready", flush=True)
while True:
    conn, client = select.select(servers, [], [])[0][0].accept()
    with conn, conn.makefile("rb") as request:
        conn.sendall(client[0].encode() + b" " + request.read())
`

// publishEchoServers returns the flags, and the host's address of each server.
func publishEchoServers(t *testing.T) (flags, addresses []string) {
	for _, port := range []string{"8000", "8001", "8002"} {
		free := daemons.FreeAddress(t)
		flags, addresses = append(flags, "-p", free+":"+port), append(addresses, free)
	}
	return flags, addresses
}

// echoes requires an answer, and returns the client's address as the server saw it.
func echoes(t *testing.T, address, message string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, message)
	require.NoError(t, err)
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	client, echo, _ := strings.Cut(string(answer), " ")
	require.True(t, echo == message, "%d bytes came back, of %d", len(echo), len(message))
	return client
}

func TestAPublishedPortReachesAServerOnAnyAddress(t *testing.T) {
	t.Parallel()
	flags, addresses := publishEchoServers(t)
	cmd := runIn(t, testbox.Workspace(t), append(flags, "--network", "open", "python3", "-c", echoServers)...)
	stdout := startRun(t, cmd)
	assert.Equal(t, "127.0.0.1", echoes(t, addresses[0], strings.Repeat("large", 4<<20)))
	assert.NotEqual(t, "127.0.0.1", echoes(t, addresses[1], "hello"), "a visitor is not a local program")
	echoes(t, addresses[2], "hello")

	require.NoError(t, cmd.Process.Signal(syscall.SIGINT))
	_, err := stdout.ReadString('\n')
	require.NoError(t, err)
	echoes(t, addresses[0], "after Ctrl-C")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "exit status 143")
}

func TestASandboxPublishesLoopbackWithNoMonitor(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	flags, addresses := publishEchoServers(t)
	u.must(append([]string{"create", "w"}, flags...)...)
	for range 2 {
		u.must("start", "w")
		// As 'pkill python' would.
		u.sh("w", `for p in /proc/[0-9]*; do case $(readlink $p/exe) in *python*) kill ${p#/proc/} ;; esac; done`)
		server := u.command("exec", "w", "python3", "-c", echoServers)
		startRun(t, server)
		for _, address := range addresses {
			echoes(t, address, "hello")
		}
		u.must("stop", "w")
		assert.Error(t, server.Wait())
		assert.Contains(t, u.must("logs", "w", "--tail", "1"), "sandbox w stopped", "the forwarder obeys a stop")
	}
}

func TestAnImageWithAnotherEntrypointIsPublishedDirectly(t *testing.T) {
	t.Parallel()
	flags, addresses := publishEchoServers(t)
	image := spoiledBox(t, "true", `ENTRYPOINT ["/usr/bin/env"]`)
	cmd := runIn(t, testbox.Workspace(t), append(flags, "--image", image, "python3", "-c", echoServers)...)
	startRun(t, cmd)
	echoes(t, addresses[1], "hello")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.EqualError(t, cmd.Wait(), "exit status 143")
}
