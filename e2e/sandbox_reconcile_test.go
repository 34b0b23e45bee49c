package e2e

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/runtime"
)

func TestSandboxFollowsTheEngine(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	ctx := t.Context()
	becomes := func(status runtime.SandboxStatus, why string) {
		t.Helper()
		u.await(string(status), func() bool { return u.listed("w").Status == status })
		box := u.listed("w")
		assert.Contains(t, box.Error+box.StopReason, why)
	}
	box := u.up("w", "--memory", "32m", "--", "sh", "-c", `until [ -e /tmp/go ]; do sleep 0.1; done; exec python3 -c "b'x' * 2**28"`)

	u.run("exec", "w", "touch", "/tmp/go")
	becomes(runtime.StatusError, "out of memory")
	assert.Contains(t, u.refused(125, "exec", "w", "true"), "out of memory")

	_, err := u.engine.ContainerStart(ctx, box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	u.must("exec", "w", "true")
	_, err = u.engine.ContainerStop(ctx, box.ContainerID, client.ContainerStopOptions{})
	require.NoError(t, err)
	becomes(runtime.StatusStopped, "outside boxbuild")

	u.must("start", "w")
	_, err = u.engine.ContainerPause(ctx, box.ContainerID, client.ContainerPauseOptions{})
	require.NoError(t, err)
	assert.Equal(t, "its container is paused", sandboxJSON[runtime.Snapshot](u, "inspect", "w").Health.Problem)
	_, err = u.engine.ContainerUnpause(ctx, box.ContainerID, client.ContainerUnpauseOptions{})
	require.NoError(t, err)
	_, err = u.engine.ContainerKill(ctx, box.ContainerID, client.ContainerKillOptions{})
	require.NoError(t, err)
	becomes(runtime.StatusError, "SIGKILL")

	// As 'docker rm' does it, which leaves the volumes.
	_, err = u.engine.ContainerRemove(ctx, box.ContainerID, client.ContainerRemoveOptions{Force: true})
	require.NoError(t, err)
	becomes(runtime.StatusError, "removed outside boxbuild")
	assert.Contains(t, u.refused(1, "start", "w"), "destroy the sandbox and create it again")
	u.must("destroy", "w")
	events := u.events()
	assert.Equal(t, "created started error started stopped:stopped outside boxbuild (SIGTERM) started health_updated error error destroyed", story(events, "w"))
	u.assertNothingLeft(events)
}

func TestSandboxThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	repo := testbox.Workspace(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	u.must("create", "w", "--repo", "r="+repo, "-p", taken.Addr().String()+":80")
	assert.Contains(t, u.refused(1, "start", "w"), "is taken")
	assert.Contains(t, u.listed("w").Error, "is taken")
	require.NoError(t, taken.Close())

	require.NoError(t, os.Rename(repo, repo+".moved"))
	assert.Contains(t, u.refused(1, "start", "w"), "put it back")
	require.NoError(t, os.Symlink(t.TempDir(), repo))
	assert.Contains(t, u.refused(2, "start", "w"), "has become a symlink")
	require.NoError(t, os.Remove(repo))
	require.NoError(t, os.Rename(repo+".moved", repo))
	assert.Empty(t, sandboxJSON[runtime.Sandbox](u, "start", "w").Error)
}

func TestSandboxRecordsAreRebuiltFromTheEngine(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	before := u.up("w", "--disk", "7m")
	require.NoError(t, os.RemoveAll(filepath.Join(u.state, "boxbuild", "sandboxes")))
	after := u.listed("w")
	after.UpdatedAt = before.UpdatedAt
	assert.Equal(t, before, after)
}

func TestSandboxOverItsDiskLimitIsStopped(t *testing.T) {
	t.Parallel()
	u := newSandboxUser(t)
	u.up("w", "--disk", "5m")
	// No one volume is over the limit.
	u.sh("w", `for file in a ~/.cache/b "$TMPDIR/c"; do head -c 2M /dev/urandom >"$file"; done`)
	snapshot := sandboxJSON[runtime.Snapshot](u, "inspect", "w")
	assert.Equal(t, runtime.StatusError, snapshot.Sandbox.Status)
	assert.Contains(t, snapshot.Sandbox.Error, "over its disk limit")
	assert.Greater(t, snapshot.Health.DiskBytes, int64(6<<20))
	assert.False(t, u.containerOf(*snapshot.Sandbox).Container.State.Running)

	u.must("start", "w")
	u.sh("w", "rm a")
	monitor := u.watch("monitor", "--interval", "1s", "--json")
	u.awaitText(monitor, `"healthy":true`)
	standby := u.watch("monitor", "--interval", "1s")
	u.awaitText(standby, "another monitor is running")
	require.NoError(t, monitor.interrupt())

	// The limit holds for a folder that du cannot enter too.
	u.sh("w", "mkdir -m 300 closed; head -c 2M /dev/urandom >closed/a")
	u.awaitText(standby, "w: error: over its disk limit")
}

func TestSandboxLostToAnEngineRestart(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	docker := daemons.StartDocker(t)
	u := newSandboxUserAt(t, docker.Host)
	saved, err := runEngine(t).ImageSave(t.Context(), []string{image})
	require.NoError(t, err)
	defer func() { _ = saved.Close() }()
	loaded, err := u.engine.ImageLoad(t.Context(), saved)
	require.NoError(t, err)
	_, err = io.Copy(io.Discard, loaded)
	require.NoError(t, err)
	require.NoError(t, loaded.Close())

	u.up("w")
	u.sh("w", "echo kept >file")
	monitor := u.watch("monitor")
	busy := u.watch("exec", "w", "sh", "-c", "echo ready; sleep 600")
	u.awaitText(busy, "ready")
	u.awaitText(monitor, "monitoring")

	docker.Kill()
	assert.EqualError(t, busy.cmd.Wait(), "exit status 125")
	_, err = u.api.List(t.Context())
	assert.ErrorIs(t, err, runtime.ErrUnavailable)
	u.awaitText(monitor, "will try again")
	docker.Start()
	u.awaitText(monitor, "w: error: the engine has restarted")
	u.must("start", "w")
	assert.Equal(t, "kept", u.sh("w", "cat file"))

	// The same records, with another engine: nothing is taken for lost.
	elsewhere := *u
	elsewhere.env = u.env[:1]
	assert.Equal(t, "[]", elsewhere.must("list", "--json"))
	assert.Contains(t, elsewhere.refused(1, "destroy", "w"), docker.Host)
	assert.True(t, u.listed("w").Running)
	require.NoError(t, monitor.interrupt())
	assert.Equal(t, "w: destroyed", elsewhere.must("destroy", "w", "--forget"))
}

// tripwire stands between boxbuild and the engine, and kills boxbuild at a
// chosen point: before any one call, or after one that changes something.
type tripwire struct {
	host string

	mu        sync.Mutex
	victim    *exec.Cmd
	remaining int
}

func newTripwire(t *testing.T) *tripwire {
	testbox.Long(t)
	dial := runEngine(t).Dialer()
	w := &tripwire{}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }},
		ErrorLog:  log.New(io.Discard, "", 0),
		ModifyResponse: func(r *http.Response) error {
			if method := r.Request.Method; method == http.MethodPost || method == http.MethodDelete {
				w.trip()
			}
			return nil
		},
	}
	socket := filepath.Join(daemons.PublicDir(t), "engine.sock")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/_ping") || !w.trip() {
			proxy.ServeHTTP(out, r)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	w.host = "unix://" + socket
	return w
}

func (w *tripwire) trip() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remaining--
	if w.victim == nil || w.remaining != 0 {
		return false
	}
	return w.victim.Process.Kill() == nil
}

// run reports whether cmd got as far as its nth point, and was killed there.
func (w *tripwire) run(t *testing.T, cmd *exec.Cmd, n int) (killed bool) {
	cmd.Stderr = t.Output()
	w.mu.Lock()
	err := cmd.Start()
	w.victim, w.remaining = cmd, n
	w.mu.Unlock()
	require.NoError(t, err)
	err = cmd.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.victim = nil
	if err != nil {
		require.EqualError(t, err, "signal: killed")
	}
	return err != nil
}

// Kills in the middle of a write to the log are tested in internal/box/eventlog.
func TestSandboxStateIsTrueAfterAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	wire := newTripwire(t)
	u := newSandboxUserAt(t, wire.host)
	const id = "killed-at-any-point"
	label := client.Filters{}.Add("label", "boxbuild.sandbox.workspace="+id)

	rounds := 0
	for anyKilled := true; anyKilled; {
		rounds++
		anyKilled = false
		for _, step := range [][]string{{"create", id}, {"start", id}, {"stop", id, "--reason", "why"}, {"destroy", id}} {
			if !wire.run(t, u.command(step...), rounds) {
				continue
			}
			anyKilled = true
			seen := u.listed(id)
			actual, err := u.engine.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: label})
			require.NoError(t, err)
			if seen.ID == "" {
				require.Empty(t, actual.Items, "%s at point %d", step[0], rounds)
			} else {
				require.Len(t, actual.Items, 1, "%s at point %d", step[0], rounds)
				want := map[string]runtime.SandboxStatus{"created": runtime.StatusCreating, "running": runtime.StatusRunning, "exited": runtime.StatusStopped}
				require.Equal(t, want[string(actual.Items[0].State)], seen.Status, "%s at point %d", step[0], rounds)
			}
			if step[0] != "create" || seen.ID == "" {
				u.must(step...)
			}
		}
	}
	assert.Greater(t, rounds, 8)
	events := u.events()
	assert.Equal(t, strings.Repeat(" created started stopped:why destroyed", rounds), " "+story(events, id))
	u.assertNothingLeft(events)
}
