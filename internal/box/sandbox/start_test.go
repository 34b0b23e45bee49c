package sandbox

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	api "github.com/moby/moby/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/testbox/fakeengine"
)

// onFake returns the sandboxes of a fake Docker, whose calls before sees first.
func onFake(t *testing.T, warn func(string), before func(call string, w http.ResponseWriter, r *http.Request) bool) *Sandboxes {
	client, err := engine.ConnectTo(t.Context(), fakeengine.Start(t, fakeengine.Options{Before: before}).Host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return New(&container.Engine{Client: client, State: state.Store(t.TempDir()), OnWarn: warn})
}

func TestAnInterruptEndsAnExecThatWaitsForItsTurn(t *testing.T) {
	s := onFake(t, nil, nil)
	unlock, err := s.lock(t.Context(), "w", true)
	require.NoError(t, err)
	defer unlock()
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	result, err := s.Exec(t.Context(), "w", container.ExecOptions{Command: []string{"true"}, Signals: signals})
	require.NoError(t, err)
	assert.Equal(t, 130, result.ExitCode)
}

func TestASandboxDoesNotStartThroughAPlantedLink(t *testing.T) {
	repo := files.RealPath(t.TempDir())
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(repo, "config")))
	s := onFake(t, nil, func(call string, _ http.ResponseWriter, _ *http.Request) bool {
		return !assert.NotEqual(t, "start", call)
	})
	box := &Sandbox{ID: "5a", WorkspaceID: "w", ContainerID: "c", Repos: []Repo{{"api", repo}}}
	found := &api.InspectResponse{
		Config: &api.Config{},
		Mounts: []api.MountPoint{{Source: repo}, {Source: filepath.Join(repo, "config")}},
	}
	p, err := s.planOf(t.Context(), box, found)
	require.NoError(t, err)
	_, err = s.start(t.Context(), box, found, p, StartOptions{})
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "config has become a symlink")
}
