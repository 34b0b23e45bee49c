package e2e

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// sandboxUser is someone with records of their own, whose sandboxes are
// destroyed when the test ends.
type sandboxUser struct {
	t      *testing.T
	image  string
	state  string // XDG_STATE_HOME
	env    []string
	engine *engine.Client
	// api is the same sandboxes through the Go API.
	api *runtime.Sandboxes
}

func newSandboxUser(t *testing.T) *sandboxUser { return newSandboxUserAt(t, "") }

// newSandboxUserAt takes the engine's address, or "" for the machine's engine.
func newSandboxUserAt(t *testing.T, host string) *sandboxUser {
	return newSandboxUserIn(t, host, t.TempDir())
}

// newSandboxUserIn also takes the user's XDG_STATE_HOME.
func newSandboxUserIn(t *testing.T, host, state string) *sandboxUser {
	t.Helper()
	u := &sandboxUser{t: t, image: testbox.Image(t), state: state}
	u.env = []string{"XDG_STATE_HOME=" + u.state}
	if host == "" {
		u.engine = runEngine(t)
	} else {
		var err error
		u.engine, err = engine.ConnectTo(t.Context(), host)
		require.NoError(t, err)
		t.Cleanup(func() { _ = u.engine.Close() })
		u.env = append(u.env, "DOCKER_HOST="+host)
	}
	connection, err := runtime.Connect(t.Context(), runtime.Options{
		Host: host, StateDir: filepath.Join(u.state, "boxbuild"), Warn: func(message string) { t.Log(message) },
	})
	require.NoError(t, err)
	u.api = connection.Sandboxes()
	t.Cleanup(func() {
		defer func() { _ = connection.Close() }()
		left, err := u.api.List(context.Background())
		assert.NoError(t, err)
		for _, box := range left {
			_, err := u.api.Destroy(context.Background(), box.WorkspaceID, runtime.DestroyOptions{})
			assert.NoError(t, err)
		}
	})
	return u
}

func (u *sandboxUser) command(args ...string) *exec.Cmd {
	if args[0] == "create" {
		args = append([]string{"create", "--image", u.image}, args[1:]...)
	}
	cmd := testbox.Command(u.t, append([]string{"sandbox"}, args...)...)
	cmd.Env = append(cmd.Env, u.env...)
	return cmd
}

func (u *sandboxUser) run(args ...string) testbox.Outcome {
	u.t.Helper()
	return testbox.Run(u.t, u.command(args...))
}

func (u *sandboxUser) must(args ...string) string {
	u.t.Helper()
	return testbox.Must(u.t, u.command(args...))
}

func (u *sandboxUser) sh(id, script string) string {
	u.t.Helper()
	return u.must("exec", id, "sh", "-ec", script)
}

// refused runs a command that must fail, and returns what it said.
func (u *sandboxUser) refused(code int, args ...string) string {
	u.t.Helper()
	out := u.run(args...)
	assert.Equal(u.t, code, out.Code, "%v: %s", args, out.Stderr)
	assert.Empty(u.t, out.Stdout, args)
	return out.Stderr
}

func sandboxJSON[T any](u *sandboxUser, args ...string) (value T) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal([]byte(u.must(append([]string{args[0], "--json"}, args[1:]...)...)), &value))
	return value
}

// up creates and starts a sandbox.
func (u *sandboxUser) up(id string, flags ...string) runtime.Sandbox {
	u.t.Helper()
	u.must(append([]string{"create", id}, flags...)...)
	return sandboxJSON[runtime.Sandbox](u, "start", id)
}

// listed is what list says of a workspace, or the zero value.
func (u *sandboxUser) listed(id string) runtime.Sandbox {
	u.t.Helper()
	for _, box := range sandboxJSON[[]runtime.Sandbox](u, "list") {
		if box.WorkspaceID == id {
			return box
		}
	}
	return runtime.Sandbox{}
}

func (u *sandboxUser) events(args ...string) (events []runtime.Event) {
	u.t.Helper()
	for line := range strings.Lines(u.must(append([]string{"events"}, args...)...)) {
		var e runtime.Event
		require.NoError(u.t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// story is a workspace's events in a few words.
func story(events []runtime.Event, id string) string {
	var words []string
	for _, e := range events {
		if e.WorkspaceID == id {
			words = append(words, strings.TrimSuffix(strings.TrimPrefix(string(e.Type), "sandbox_")+":"+e.Reason, ":"))
		}
	}
	return strings.Join(words, " ")
}

// await polls from the test's own goroutine, so that done may use require.

// sandboxWatcher is a command that runs until it is interrupted.
type sandboxWatcher struct {
	cmd *exec.Cmd
	testbox.Buffer
}

func (w *sandboxWatcher) interrupt() error {
	_ = w.cmd.Process.Signal(syscall.SIGINT)
	return w.cmd.Wait()
}

func (u *sandboxUser) watch(args ...string) *sandboxWatcher {
	u.t.Helper()
	w := &sandboxWatcher{cmd: u.command(args...)}
	w.cmd.Stdout, w.cmd.Stderr = w, w
	require.NoError(u.t, w.cmd.Start())
	u.t.Cleanup(func() {
		_ = w.cmd.Wait()
		if u.t.Failed() {
			u.t.Logf("%v printed:\n%s", args, w)
		}
	})
	return w
}

func (u *sandboxUser) awaitText(w *sandboxWatcher, text string) {
	u.t.Helper()
	u.await(text, func() bool { return strings.Contains(w.String(), text) })
}

// assertNothingLeft looks on the engine for what has the labels of any sandbox
// in events, and in the state folder for anything but the log.
func (u *sandboxUser) assertNothingLeft(events []runtime.Event) {
	u.t.Helper()
	for _, e := range events {
		if e.Type != runtime.EventCreated {
			continue
		}
		label := client.Filters{}.Add("label", "boxbuild.sandbox.id="+e.SandboxID)
		containers, err := u.engine.ContainerList(u.t.Context(), client.ContainerListOptions{All: true, Filters: label})
		require.NoError(u.t, err)
		assert.Empty(u.t, containers.Items)
		assert.Len(u.t, e.Sandbox.Volumes, 3)
		for _, name := range e.Sandbox.Volumes {
			_, err := u.engine.VolumeInspect(u.t.Context(), name, client.VolumeInspectOptions{})
			assert.ErrorContains(u.t, err, "such volume")
		}
	}
	for _, folder := range []string{"intents", "locks"} {
		left, _ := os.ReadDir(filepath.Join(u.state, "boxbuild", "sandboxes", folder))
		assert.Empty(u.t, left, folder)
	}
}

// assertNotStored looks for a secret in every file of the state folder.
func (u *sandboxUser) assertNotStored(secret string) {
	u.t.Helper()
	require.NoError(u.t, filepath.WalkDir(u.state, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		assert.NotContains(u.t, string(content), secret, path)
		return err
	}))
}

// containerOf is the engine's own description of a sandbox's container.
func (u *sandboxUser) containerOf(box runtime.Sandbox) client.ContainerInspectResult {
	u.t.Helper()
	found, err := u.engine.ContainerInspect(u.t.Context(), box.ContainerID, client.ContainerInspectOptions{})
	require.NoError(u.t, err)
	return found
}

func (u *sandboxUser) assertNoVolumesOf(box runtime.Sandbox) {
	u.t.Helper()
	left, err := u.engine.VolumeList(u.t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("name", box.ID)})
	require.NoError(u.t, err)
	assert.Empty(u.t, left.Items)
}

func (u *sandboxUser) await(what string, done func() bool) {
	u.t.Helper()
	await(u.t, what, done)
}

// await asks in the test's own goroutine, unlike require.Eventually, so done may fail the test.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}
