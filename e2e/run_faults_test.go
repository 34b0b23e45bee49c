package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/fakeengine"
)

func TestRunRemovesWhatAKilledRunLeft(t *testing.T) {
	t.Parallel()
	dir, records := testbox.Workspace(t), t.TempDir()
	run := func(args ...string) *exec.Cmd {
		cmd := runIn(t, dir, args...)
		// With records of its own, no other test's run tidies up for this one.
		cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+records)
		return cmd
	}
	victim := run("sh", "-c", "echo ready; sleep 600")
	startRun(t, victim)
	c := runEngine(t)
	orphan := runContainers(t, c, dir)[0]
	scratch := ""
	for _, m := range orphan.Mounts {
		if m.Destination == "/var/tmp" {
			scratch = m.Name
		}
	}
	require.NotEmpty(t, scratch)

	bystander := run("sh", "-c", "echo ready; cat")
	input, err := bystander.StdinPipe()
	require.NoError(t, err)
	startRun(t, bystander)

	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		found, err := c.ContainerInspect(t.Context(), orphan.ID, client.ContainerInspectOptions{})
		require.NoError(collect, err)
		assert.False(collect, found.Container.State.Running)
	}, time.Minute, 50*time.Millisecond, "the box ends with no further command")
	require.Len(t, runContainers(t, c, dir), 2)

	assert.Equal(t, testbox.Outcome{}, testbox.Run(t, run("true")))
	left := runContainers(t, c, dir)
	require.Len(t, left, 1)
	assert.NotEqual(t, orphan.ID, left[0].ID)
	_, err = c.VolumeInspect(t.Context(), scratch, client.VolumeInspectOptions{})
	assert.True(t, errdefs.IsNotFound(err), "the scratch volume: %v", err)

	require.NoError(t, input.Close())
	assert.NoError(t, bystander.Wait(), "a live run is left alone")
}

func TestRunWhenTheEngineDies(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	private := daemons.StartDocker(t)
	image, dir := private.ImportPrograms(t, "localhost/shell:latest"), testbox.Workspace(t)
	run := func(script string) *exec.Cmd {
		cmd := testbox.Command(t, "run", "--workspace", dir, "--image", image, "--network", "none", "sh", "-c", script)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+private.Host)
		return cmd
	}

	cmd := run(`printf '\033[?1049hready'; read line`)
	term := startOnTerminal(t, cmd)
	term.until("ready")
	private.Kill()
	term.until("\x1b[?1049l")
	term.until("the engine went away")
	assert.EqualError(t, cmd.Wait(), "exit status 125")
	assert.Equal(t, term.settings, term.stty())

	out := testbox.Run(t, run("true"))
	assert.Equal(t, 125, out.Code)
	assert.Contains(t, out.Stderr, "nothing listens at "+private.Host)

	private.Start()
	assert.Equal(t, "again", testbox.Must(t, run("echo again")))
	c, err := engine.ConnectTo(t.Context(), private.Host)
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	assert.Empty(t, runContainers(t, c, dir))
	volumes, err := c.VolumeList(t.Context(), client.VolumeListOptions{})
	require.NoError(t, err)
	assert.Len(t, volumes.Items, 1, "only the state volume")
}

func TestRunCanBeInterruptedWhileTheEngineHangs(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	creating := make(chan struct{})
	stuck := fakeengine.Start(t, fakeengine.Options{Before: func(call string, _ http.ResponseWriter, r *http.Request) bool {
		if call == "create" {
			close(creating)
			fakeengine.Hang(r)
		}
		return call == "create"
	}})
	cmd := testbox.Command(t, "run", "--image", fakeengine.Image, "true")
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+stuck.Host)
	require.NoError(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-creating:
	case err := <-ended:
		t.Fatal("the run ended early:", err)
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.EqualError(t, <-ended, "exit status 130")
}

func TestRunRefusesARemoteEngine(t *testing.T) {
	t.Parallel()
	far := httptest.NewServer(fakeengine.Start(t, fakeengine.Options{}).Handler)
	defer far.Close()
	cmd := testbox.Command(t, "run", "--image", "team/box", "true")
	// The unspecified address leads to this machine, and is not loopback's.
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+strings.Replace(far.URL, "http://127.0.0.1", "tcp://0.0.0.0", 1))
	out := testbox.Run(t, cmd)
	assert.Equal(t, 125, out.Code)
	assert.Contains(t, out.Stderr, "is on another machine")
}
