package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/runtime"
)

func TestSandboxJourney(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	const id, none = "0123456789abcdef", `{"version":1,"sandbox":null,"health":null}`
	api, web := testbox.Workspace(t), testbox.Workspace(t)
	// Neither repository counts against the disk limit.
	require.NoError(t, os.WriteFile(filepath.Join(web, "big"), make([]byte, 30<<20), 0o644))
	follower := u.watch("events", "--follow")

	assert.JSONEq(t, none, u.must("inspect", id, "--json"))
	assert.Equal(t, "[]", u.must("list", "--json"))

	box := sandboxJSON[runtime.Sandbox](u, "create", id, "--repo", "api="+api, "--repo", "web="+web,
		"--memory", "300m", "--disk", "20m", "--pids-limit", "99", "--cpu-shares", "512")
	assert.Equal(t, runtime.StatusCreating, box.Status)
	assert.Equal(t, runtime.SandboxLimits{Limits: runtime.Limits{Memory: 300 << 20, Pids: 99, CPUShares: 512}, Disk: 20 << 20}, box.Limits)
	made := u.containerOf(box).Container
	assert.False(t, made.State.Running)
	assert.Contains(t, made.Name, "-0123456789ab-")
	assert.EqualValues(t, 300<<20, made.HostConfig.Memory)
	assert.EqualValues(t, 99, *made.HostConfig.PidsLimit)
	assert.Contains(t, u.refused(1, "create", id), "has a sandbox already")
	assert.Contains(t, u.refused(125, "exec", id, "true"), "boxbuild sandbox start "+id)
	twin := sandboxJSON[runtime.Sandbox](u, "create", id+"-twin")
	assert.EqualValues(t, 5<<30, twin.Limits.Disk)
	u.must("destroy", twin.WorkspaceID)

	for range 2 {
		assert.Equal(t, id+": running", u.must("start", id))
	}
	assert.Equal(t, id+" box 0000000000000000 1 read-only", u.sh(id, `
		echo kept >api/file; echo own >own; echo cached >~/.cache/x; head -c 3M /dev/urandom >"$TMPDIR/scratch"
		echo $WORKSPACE_ID $(whoami) $(awk '/^(CapEff|NoNewPrivs)/ {print $2}' /proc/self/status) $(touch /etc/x 2>/dev/null || echo read-only)
		setsid sh -c 'trap "sleep 0.3; echo graceful >bye; exit" TERM; : >/tmp/busy; while :; do :; done' >/dev/null 2>&1 &
		until [ -e /tmp/busy ]; do sleep 0.05; done`))

	snapshot := sandboxJSON[runtime.Snapshot](u, "inspect", id)
	assert.Equal(t, box.ID, snapshot.Sandbox.ID)
	assert.True(t, snapshot.Sandbox.Running)
	assert.NotNil(t, snapshot.Sandbox.LastHealthCheck)
	assert.Equal(t, u.containerOf(box).Container.State.StartedAt, snapshot.Sandbox.StartedAt.Format(time.RFC3339Nano))
	assert.True(t, snapshot.Health.Healthy, snapshot.Health.Problem)
	assert.Positive(t, snapshot.Health.MemoryBytes)
	assert.Positive(t, snapshot.Health.CPUPercent)
	assert.InDelta(t, 4<<20, snapshot.Health.DiskBytes, 1<<20)

	const reason = "lunch\x1b[2J"
	assert.Equal(t, id+`: stopped (lunch\x1b[2J)`, u.must("stop", id, "--reason", reason, "--grace", "2m"))
	assert.Equal(t, reason, sandboxJSON[runtime.Sandbox](u, "stop", id, "--reason", "again").StopReason)
	for _, shown := range []string{u.must("list"), u.must("inspect", id)} {
		assert.Contains(t, shown, `lunch\x1b[2J`)
	}

	u.must("start", id)
	assert.Equal(t, "own\ncached\ngraceful", u.sh(id, "cat own ~/.cache/x bye"))

	assert.Equal(t, id+": destroyed", u.must("destroy", id))
	assert.Equal(t, id+": no sandbox", u.must("destroy", id))
	assert.JSONEq(t, none, u.must("inspect", id, "--json"))
	assert.Contains(t, u.refused(1, "start", id), "has no sandbox")
	assert.FileExists(t, filepath.Join(api, "file"))

	events := u.events()
	assert.Equal(t, "created started health_updated stopped:"+reason+" started destroyed", story(events, id))
	assert.Equal(t, events[len(events)-1:], u.events(id, "--after", fmt.Sprint(len(events)-1)))
	u.await("the follower", func() bool { return follower.String() == u.must("events")+"\n" })
	u.assertNothingLeft(events)
}

func TestSandboxBadInputMakesNothing(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	const id = "refused-sandbox"
	repo := testbox.Workspace(t)
	for want, flags := range map[string][]string{
		`"../x" cannot name`:        {"--repo", "../x=" + repo},
		"write --repo NAME=PATH":    {"--repo", repo},
		"does not exist":            {"--repo", "a=" + repo + "/missing"},
		"--disk cannot be 0":        {"--disk", "0"},
		"write a size":              {"--disk", "-1g"},
		"--memory 4g":               {"--memory", "4"},
		"the box reaches no server": {"--network", "none", "--nats-url", "nats://localhost"},
		"any command after --":      {"extra"},
		// Only the engine knows how many it has.
		"CPUs": {"--cpus", "60000"},
	} {
		assert.Contains(t, u.refused(2, append([]string{"create", id}, flags...)...), want)
	}
	assert.Contains(t, u.refused(2, "stop", "../x"), "cannot be a workspace's id")

	_, err := u.api.Create(t.Context(), id, runtime.CreateOptions{Spec: runtime.Spec{Image: "boxbuild:no-such-tag"}})
	assert.ErrorIs(t, err, runtime.ErrImageNotFound)
	assert.ErrorContains(t, err, "No such image", "the engine's own words")
	_, err = u.api.Start(t.Context(), id)
	assert.ErrorIs(t, err, runtime.ErrNotFound)

	label := client.Filters{}.Add("label", "boxbuild.sandbox.workspace="+id)
	containers, err := u.engine.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: label})
	require.NoError(t, err)
	assert.Empty(t, containers.Items)
	volumes, err := u.engine.VolumeList(t.Context(), client.VolumeListOptions{Filters: label})
	require.NoError(t, err)
	assert.Empty(t, volumes.Items)
	assert.Empty(t, u.events())
	u.assertNothingLeft(nil)
}

func TestSandboxPublishesToNATS(t *testing.T) {
	t.Parallel()
	t.Run("open", func(t *testing.T) { publishesToNATS(t, "open", testbox.BridgeAddress()) })
	t.Run("allowlist", func(t *testing.T) { publishesToNATS(t, "allowlist", "127.0.0.1") })
}

func publishesToNATS(t *testing.T, network, address string) {
	t.Parallel()
	u := newSandboxUser(t)
	const token = "token-of-this-test"
	server := exec.CommandContext(t.Context(), daemons.Tool(t, "nats-server"), "--addr", address, "--port", "-1", "--auth", token)
	var serverLog sandboxWatcher
	server.Stderr = &serverLog
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	u.awaitText(&serverLog, "Server is ready")
	listening := regexp.MustCompile(`client connections on (\S+:(\d+))`).FindStringSubmatch(serverLog.String())

	subscriber, err := net.Dial("tcp", listening[1])
	require.NoError(t, err)
	defer func() { _ = subscriber.Close() }()
	require.NoError(t, subscriber.SetDeadline(time.Now().Add(5*time.Minute)))
	_, err = fmt.Fprintf(subscriber, "CONNECT {\"auth_token\":%q,\"verbose\":false}\r\nSUB agents.* 1\r\nPING\r\n", token)
	require.NoError(t, err)
	lines := bufio.NewScanner(subscriber)
	skipTo := func(prefix string) {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), prefix) {
		}
		require.NoError(t, lines.Err())
	}
	skipTo("PONG")

	created := u.run("create", "bus", "--network", network, "--nats-url", "nats://"+token+"@localhost:"+listening[2])
	require.Zero(t, created.Code, created.Stderr)
	assert.Equal(t, network == "open", strings.Contains(created.Stderr, "must listen on the bridge's address"), created.Stderr)
	box := sandboxJSON[runtime.Sandbox](u, "start", "bus")
	u.must("exec", "bus", "python3", "-c", `
import json, os, socket, urllib.parse
url = urllib.parse.urlsplit(os.environ["NATS_URL"])
with socket.create_connection((url.hostname, url.port)) as server:
    hello = json.dumps({"auth_token": url.username})
    server.sendall(f"CONNECT {hello}\r\nPUB agents.{os.environ['WORKSPACE_ID']} 5\r\nhello\r\nPING\r\n".encode())
    assert any(line.startswith("PONG") for line in server.makefile())`)
	skipTo("MSG agents.bus 1 5")
	require.True(t, lines.Scan())
	assert.Equal(t, "hello", lines.Text())

	assert.Equal(t, "nats://xxxxx@host.docker.internal:"+listening[2], box.NATSURL)
	assert.NotContains(t, created.Stderr+fmt.Sprint(u.containerOf(box).Container.Config.Labels), token)
	u.assertNotStored(token)
}

func TestTwentySandboxesAtOnce(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	name := func(i int) string { return fmt.Sprint("one-of-twenty-", i) }
	all := func(step func(i int) []string) (outputs [20]string, failures int) {
		var processes sync.WaitGroup
		var errs [20]error
		for i := range outputs {
			cmd := u.command(step(i)...)
			processes.Go(func() {
				out, err := cmd.CombinedOutput()
				outputs[i], errs[i] = string(out), err
			})
		}
		processes.Wait()
		for _, err := range errs {
			if err != nil {
				failures++
			}
		}
		return outputs, failures
	}
	each := func(verb string, rest ...string) [20]string {
		outputs, failures := all(func(i int) []string { return append([]string{verb, name(i)}, rest...) })
		require.Zero(t, failures, outputs)
		return outputs
	}

	each("create")
	each("start")
	for i, output := range each("exec", "printenv", "WORKSPACE_ID") {
		assert.Equal(t, name(i)+"\n", output)
	}
	assert.Len(t, sandboxJSON[[]runtime.Sandbox](u, "list"), 20)
	each("destroy")

	outputs, failures := all(func(int) []string { return []string{"create", "contested"} })
	assert.Equal(t, 19, failures, outputs)
	assert.Equal(t, 19, strings.Count(strings.Join(outputs[:], ""), "has a sandbox already"))
	outputs, failures = all(func(int) []string { return []string{"destroy", "contested"} })
	assert.Zero(t, failures, outputs)

	events := u.events()
	for i := range 20 {
		assert.Equal(t, "created started destroyed", story(events, name(i)))
	}
	assert.Equal(t, "created destroyed", story(events, "contested"))
	for i, e := range events {
		assert.EqualValues(t, i+1, e.Seq)
	}
	u.assertNothingLeft(events)
}
