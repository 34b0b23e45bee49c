package e2e

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
)

func TestTheGateHoldsACommandUntilEveryNeedIsMet(t *testing.T) {
	t.Parallel()
	out := testbox.Run(t, runIn(t, testbox.Workspace(t), "sh", "-ec", `
		waiting() { until [ -p "$1.pipe" ]; do sleep 0.05; done; }
		"$0" open /tmp/early
		"$0" gate '/tmp/early=600 /tmp/late=600 /tmp/wiped=' echo passed &
		waiting /tmp/late; echo first; "$0" open /tmp/late
		waiting /tmp/wiped; echo second; rm /tmp/wiped.pipe; "$0" open /tmp/wiped
		wait
		"$0" gate /tmp/a-relay=1 echo passed || echo "code $?"
		"$0" gate '/tmp/early=1 /tmp/a-services=1' echo passed || echo "code $?"`, contract.Helper))
	assert.Equal(t, "first\nsecond\npassed\ncode 125\ncode 125\n", out.Stdout, out.Stderr)
	assert.Contains(t, out.Stderr, "the gateway did not connect, so the command was not started")
	assert.Contains(t, out.Stderr, "the services did not start, so the command was not started")
}

func TestTheGateLeavesNoTraceOnTheCommand(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, fileService)
	p.must("pins", "update")
	p.env = append(p.env, egressEnv(t)...)
	show := func(flags ...string) string {
		return p.must(append(append([]string{"run", "-e", "need=a", "-e", "file=b", "-e", "seconds=c"}, flags...),
			"sh", "-c", `echo "$need$file$seconds $PATH ${BOXBUILD_GATE-unset}"; grep -E 'SigIgn|SigBlk' /proc/self/status`)...)
	}
	plain := show("--no-services", "--network", "none")
	assert.Regexp(t, "^abc /.* unset\n", plain)
	assert.Equal(t, plain, show())
}

func TestAnImageWithAnotherEntrypointWaitsAtTheGate(t *testing.T) {
	t.Parallel()
	p := newServiceTeam(t, fileService)
	p.must("pins", "update")
	p.env = append(p.env, egressEnv(t)...)
	image := spoiledBox(t, "true", `ENTRYPOINT ["/usr/bin/env", "OWN=entrypoint"]`)
	assert.Equal(t, "start\nindex entrypoint", p.must("run", "--image", image, "sh", "-ec", `curl -fsS localhost:9000/starts "$PIP_INDEX_URL/"; echo " $OWN"`))
}

func TestKillingPythonEndsNeitherASandboxNorItsNetwork(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.env = append(u.env, egressEnv(t)...)
	p := newServiceTeam(t, fileService)
	p.env = u.env
	p.must("pins", "update")
	p.must("sandbox", "create", "w", "--", "sh", "-c", "echo began; exec tail -f /dev/null")
	u.must("start", "w")
	u.await("the command", func() bool { return strings.Contains(u.must("logs", "w"), "began") })
	u.run("exec", "w", "pkill", "-f", "sleep|python")
	assert.Equal(t, "start\nindex", u.sh("w", `curl -fs --retry 60 --retry-delay 1 --retry-all-errors localhost:9000/starts "$PIP_INDEX_URL/"`))
}

func TestASandboxThatTheEngineStartedWaitsForItsCovers(t *testing.T) {
	t.Parallel()
	u, dir := newSandboxUser(t), testbox.Workspace(t)
	box := u.up("w", "--repo", "r="+dir, "--", "sh", "-c", "cat r/.env && echo looked; exec sleep infinity")
	_, err := u.engine.ContainerStop(t.Context(), box.ContainerID, client.ContainerStopOptions{})
	require.NoError(t, err)
	require.False(t, u.listed("w").Running)
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("s3cret\n"), 0o644))
	_, err = u.engine.ContainerStart(t.Context(), box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	now, err := u.api.Inspect(t.Context(), "w")
	require.NoError(t, err)
	assert.Contains(t, now.Health.Problem, "its start was interrupted")

	u.must("start", "w")
	u.await("the command", func() bool { return strings.Contains(u.must("logs", "w"), "looked") })
	assert.NotContains(t, u.must("logs", "w"), "s3cret")
}

func TestTheForwarderClosesWhatItNoLongerNeeds(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	flags, addresses := publishEchoServers(t)
	u.up("w", append(flags, "--network", "open")...)
	unserved, err := net.Dial("tcp", addresses[0])
	require.NoError(t, err)
	defer func() { _ = unserved.Close() }()
	require.NoError(t, unserved.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(unserved)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)

	const descriptors = `ls /proc/$(pgrep -f '[_]_main__.py serve-forwards')/fd`
	idle := u.sh("w", descriptors)
	server := u.command("exec", "w", "python3", "-c", echoServers)
	startRun(t, server)
	for range 20 {
		echoes(t, addresses[0], "hello")
	}
	u.await("the connections to be closed", func() bool { return u.sh("w", descriptors) == idle })
	u.must("stop", "w")
	assert.Error(t, server.Wait())
}

func TestARestartedSandboxBeginsItsCommandOnceItIsCovered(t *testing.T) {
	t.Parallel()
	u, repo := newSandboxUser(t), testbox.Workspace(t)
	box := u.up("w", "--repo", "app="+repo, "--", "sh", "-c", `echo "[$(cat app/.env)]" >>seen; exec sleep infinity`)
	u.await("the first start", func() bool { return u.sh("w", "cat seen 2>/dev/null || true") == "[]" })

	_, err := u.engine.ContainerStop(t.Context(), box.ContainerID, client.ContainerStopOptions{Timeout: new(0)})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(repo, ".env"), []byte("TOKEN=secret"), 0o644))
	_, err = u.engine.ContainerStart(t.Context(), box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)

	u.must("list")
	u.sh("w", "touch /tmp/of-this-start")
	u.must("start", "w")
	u.await("the second start", func() bool { return u.sh("w", "wc -l <seen") == "2" })
	assert.Equal(t, "[]\n[]", u.sh("w", "cat seen /tmp/of-this-start"))
}
