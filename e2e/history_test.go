package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// history returns the entries of a folder, oldest first.
func (u *sandboxUser) history(dir string) []*runtime.HistoryEntry {
	u.t.Helper()
	h, err := runtime.OpenHistory(runtime.Options{StateDir: filepath.Join(u.state, "boxbuild"), Warn: func(message string) { u.t.Error(message) }})
	require.NoError(u.t, err)
	entries, err := h.List(runtime.HistoryOptions{Dir: dir})
	require.NoError(u.t, err)
	return entries
}

func (u *sandboxUser) own(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = append(cmd.Env, u.env...)
	return cmd
}

func TestHistoryOfAKilledRun(t *testing.T) {
	t.Parallel()
	u, dir, log := newSandboxUser(t), testbox.Workspace(t), filepath.Join(t.TempDir(), "log")
	model := egressServer(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"usage":{"prompt_tokens":10,"completion_tokens":5}}`+"\n")
	})
	allowed, refused := egressName(egressServer(t, http.NotFound).Listener), egressName(egressServer(t, http.NotFound).Listener)
	// A connection that is still open has no line in the gateway's log.
	database, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = database.Close() })
	const value = "a-value-for-no-record"
	script := `: ` + value + `; exec 3<>/dev/tcp/` + strings.Replace(egressName(database), ":", "/", 1) + `
		curl -so /dev/null http://` + allowed + `; curl -so /dev/null http://` + refused + `
		curl -so /dev/null --noproxy '*' 127.0.0.1:31281/chat/completions -d {}
		echo ready; until [ -e go ]; do sleep 0.05; done; exit 7`
	victim := u.own(egressRun(t, dir, "--provider", "ollama", "--provider-url", model.URL, "--egress-log", log,
		"--allow", allowed, "--allow", egressName(database), "-e", "PLAIN="+value, "bash", "-c", script))
	startRun(t, victim)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		e := u.history(dir)[0]
		assert.Len(c, e.Hosts, 4)
		assert.Positive(c, e.Tokens.Total())
	}, 20*time.Second, 20*time.Millisecond)
	assert.Equal(t, runtime.HistoryRunning, u.history(dir)[0].Status)

	killLeavingTheBox(t, victim)
	require.Error(t, victim.Wait())
	assert.Equal(t, runtime.HistoryInterrupted, u.history(dir)[0].Status)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o644))
	u.await("the box's end", func() bool { return runContainers(t, u.engine, dir)[0].State == container.StateExited })
	noticed := time.Now()
	assert.Equal(t, 3, testbox.Run(t, u.own(runIn(t, dir, "sh", "-c", "exit 3"))).Code)

	entries := u.history(dir)
	require.Len(t, entries, 2)
	killed, next := entries[0], entries[1]
	assert.Equal(t, runtime.HistoryEnded, killed.Status)
	assert.Equal(t, new(7), killed.ExitCode)
	assert.WithinRange(t, killed.End, killed.Start, noticed)
	assert.Contains(t, killed.Error, "killed")
	assert.Subset(t, killed.Hosts, []runtime.HistoryHost{{Host: allowed, Reached: 1}, {Host: refused, Refused: 1}, {Host: egressName(database), Reached: 1}})
	assert.Equal(t, &runtime.HistoryTokens{Input: 10, Output: 5}, killed.Tokens)
	assert.Equal(t, log, killed.GatewayLog)
	assert.Contains(t, killed.Command[2], ": ${PLAIN};")
	u.assertNotStored(value)

	image, err := u.engine.ImageInspect(t.Context(), u.image)
	require.NoError(t, err)
	assert.Equal(t, []any{runtime.HistoryRun, runtime.HistoryEnded, new(3), "opencode", u.image, image.ID, "allowlist", []string{dir}},
		[]any{next.Kind, next.Status, next.ExitCode, next.Agent, next.Image, next.ImageDigest, next.Network, next.Writable()})
	assert.Equal(t, []runtime.HistoryHost{}, next.Hosts)
	assert.Nil(t, next.Tokens)

	testbox.Must(t, u.own(runIn(t, dir, "--network", "open", "true")))
	assert.Nil(t, u.history(dir)[2].Hosts, "unknown in an open network")
}

func TestHistoryOfASandbox(t *testing.T) {
	t.Parallel()
	u, dir := newSandboxUser(t), testbox.Workspace(t)
	const value, execValue = "a-value-for-no-record", "another-for-no-record"
	box := u.up("w", "--repo", "r="+dir, "-e", "PLAIN="+value, "--", "sh", "-c", "until rm r/go 2>/dev/null; do sleep 0.05; done; exit 4")
	u.run("exec", "-e", "MORE="+execValue, "w", "sh", "-c", "echo /var/tmp "+value+" "+execValue+"; exit 2")
	_, err := u.api.Attach(t.Context(), "w", runtime.AttachOptions{Stdin: strings.NewReader(""), Stdout: t.Output(), Dir: "/missing", Args: []string{"--continue"}})
	t.Log(err)

	entries := u.history(dir)
	require.Len(t, entries, 2)
	started, attached := entries[0], entries[1]
	assert.Equal(t, []any{runtime.HistorySandbox, runtime.HistoryEnded, "w", "sh"}, []any{started.Kind, started.Status, started.Sandbox, started.Command[0]})
	require.Len(t, started.Execs, 1)
	assert.Equal(t, "echo /var/tmp ${PLAIN} ${MORE}; exit 2", started.Execs[0].Command[2])
	assert.Equal(t, new(2), started.Execs[0].ExitCode)
	assert.Equal(t, []any{runtime.HistoryAttach, runtime.HistoryRunning, []string{"opencode", "--continue"}}, []any{attached.Kind, attached.Status, attached.Command})
	u.assertNotStored(value)
	u.assertNotStored(execValue)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o644))
	u.await("the keeper to see the end", func() bool { return u.history(dir)[1].Status == runtime.HistoryEnded })
	assert.Equal(t, new(4), u.history(dir)[1].ExitCode)

	u.listed("w")
	_, err = u.engine.ContainerStart(t.Context(), box.ContainerID, client.ContainerStartOptions{})
	require.NoError(t, err)
	u.must("stop", "w", "--grace", "0")
	u.must("start", "w")
	u.must("destroy", "w")
	entries = u.history(dir)
	require.Len(t, entries, 4, "the start outside boxbuild has one too")
	for _, e := range entries[2:] {
		assert.Equal(t, []any{runtime.HistorySandbox, runtime.HistoryEnded, ""}, []any{e.Kind, e.Status, e.Error})
	}
	left, err := os.ReadDir(filepath.Join(u.state, "boxbuild", "history-v1", "boxes"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestHistoryHasWhatEachRunChangedInAClone(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	testbox.Must(t, c.in("x", "echo more >>a; echo new >c; echo x >ignored"))
	victim := c.in("x", "git add -A; commit; rm b c; echo ready; sleep 600")
	startRun(t, victim)
	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	testbox.Must(t, c.in("x", "true"))
	// As for a clone that an earlier release made.
	require.NoError(t, os.RemoveAll(filepath.Join(c.state, "boxbuild", "surveys-v1")))
	c.must("sandbox", "create", "x", "--clone", "--repo", "r="+c.dir)
	c.must("sandbox", "start", "x")
	c.must("sandbox", "exec", "x", "touch", "r/d")
	c.must("sandbox", "destroy", "x")

	var entries []runtime.HistoryEntry
	require.NoError(t, json.Unmarshal([]byte(c.must("history", "--json")), &entries))
	var got []string
	for _, e := range entries {
		require.NotNil(t, e.Changes, e.Command)
		got = append(got, fmt.Sprint(e.Kind, " ", e.Clone, " ", e.Changes.Files))
	}
	assert.Equal(t, []string{"clone x [{a modified} {c added}]", "clone x [{b deleted} {c deleted}]", "clone x []", "sandbox x [{d added}]"}, got)
}
