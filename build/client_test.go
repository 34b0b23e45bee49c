package build

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox/fakeengine"
)

func TestHostChoosesTheEngine(t *testing.T) {
	ambient, named := fakeengine.Start(t, fakeengine.Options{}), fakeengine.Start(t, fakeengine.Options{})
	t.Setenv("DOCKER_HOST", ambient.Host)
	lookUpImage := func(host string) error {
		client := New(Options{Host: host, Offline: true})
		defer func() { _ = client.Close() }()
		return client.Pull(t.Context(), fakeengine.Image)
	}

	require.NoError(t, lookUpImage(named.Host))
	assert.Positive(t, named.Requests.Load())

	stopped := "unix://" + filepath.Join(t.TempDir(), "s")
	err := lookUpImage(stopped)
	assert.ErrorIs(t, err, engine.ErrUnavailable)
	assert.ErrorContains(t, err, stopped)
	assert.Zero(t, ambient.Requests.Load(), "DOCKER_HOST is no fallback for Host")

	require.NoError(t, lookUpImage(""))
	assert.Positive(t, ambient.Requests.Load())
}
