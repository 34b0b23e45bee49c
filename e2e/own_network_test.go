package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/fakeengine"
)

func (u *sandboxUser) openRun(args ...string) *exec.Cmd {
	cmd := runIn(u.t, testbox.Workspace(u.t), append([]string{"--network", "open"}, args...)...)
	cmd.Env = append(cmd.Env, u.env...)
	return cmd
}

func (u *sandboxUser) hasNetwork(name string) bool {
	all, err := u.engine.Networks(u.t.Context())
	require.NoError(u.t, err)
	return slices.ContainsFunc(all, func(n engine.Network) bool { return n.Name == name })
}

// checkOwnNetwork is the same on every engine.
func checkOwnNetwork(t *testing.T, u *sandboxUser) {
	// This also brings the image to a new engine.
	assert.Regexp(t, "eth0|tap0", testbox.Must(t, u.openRun("cat", "/proc/net/dev")))

	box := u.up("server", "--network", "open", "--", "python3", "-m", "http.server", "8000")
	const fetch = "curl -so /dev/null -m 3 -w '%%{http_code}' --noproxy '*' http://%s:8000 || true"
	assertUnreachable := func() {
		address := strings.Fields(u.sh("server", "hostname -I"))[0]
		get := fmt.Sprintf(fetch, address)
		u.await("the server", func() bool { return u.sh("server", get) == "200" })
		assert.Equal(t, "000", testbox.Must(t, u.openRun("sh", "-c", get)), "from another box")
		assert.Equal(t, "000", testbox.Must(t, u.openRun("--join", "bridge", "sh", "-c", get)), "from the default network")
		if !u.engine.Podman() {
			assert.Equal(t, "200", testbox.Must(t, u.openRun("--join", box.ContainerName, "sh", "-c", get)), "from a box that joins it")
		}
	}
	assertUnreachable()

	u.must("stop", "server")
	if !u.engine.Podman() {
		// As 'docker network prune' does, which would take those of other tests too.
		_, err := u.engine.NetworkRemove(t.Context(), box.ContainerName, client.NetworkRemoveOptions{})
		require.NoError(t, err)
	}
	u.must("start", "server")
	assertUnreachable()

	u.must("destroy", "server")
	assert.False(t, u.hasNetwork(box.ContainerName))
}

func TestAnOpenBoxHasANetworkOfItsOwn(t *testing.T) {
	t.Parallel()
	checkOwnNetwork(t, newSandboxUser(t))
}

func TestARunsNetworkGoesWithIt(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	listener, err := net.Listen("tcp", net.JoinHostPort(testbox.BridgeAddress(), "0"))
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ready") }))
	}()
	script := fmt.Sprintf("curl -sS --noproxy '*' http://host.docker.internal:%d && read line", listener.Addr().(*net.TCPAddr).Port)

	for _, kill := range []bool{false, true} {
		run := u.openRun("sh", "-c", script)
		input, err := run.StdinPipe()
		require.NoError(t, err)
		startRun(t, run)
		name := strings.TrimPrefix(runContainers(t, u.engine, run.Dir)[0].Names[0], "/")
		require.True(t, u.hasNetwork(name))
		if kill {
			require.NoError(t, run.Process.Kill())
			require.Error(t, run.Wait())
			testbox.Must(t, u.openRun("true"))
		} else {
			_, _ = fmt.Fprintln(input)
			require.NoError(t, run.Wait())
		}
		assert.False(t, u.hasNetwork(name), "killed: %v", kill)
	}
}

func TestABoxIsNotMadeWithoutItsNetwork(t *testing.T) {
	t.Parallel()
	proxy := fakeengine.StartProxy(t, fakeengine.Disguise{Fail: map[string]string{"network create": "no more bridges"}})
	u := newSandboxUserAt(t, proxy.Host)
	run := u.openRun("true")
	out := testbox.Run(t, run)
	assert.Equal(t, 125, out.Code)
	assert.Regexp(t, "create the box's network: .*no more bridges", out.Stderr)
	assert.Empty(t, runContainers(t, u.engine, run.Dir))

	assert.Contains(t, u.refused(1, "create", "w", "--network", "open"), "no more bridges")
	// A closed box needs none, and nothing of the failed one is in its way.
	u.up("w", "--network", "none")
}
