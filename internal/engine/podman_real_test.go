//go:build engines

package engine

import (
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/testbox/fakeengine"
)

func TestPodmanIsAsItsFakeSays(t *testing.T) {
	podman := daemons.StartPodman(t, false)
	podman.ImportPrograms(t, fakeengine.Image)
	fake := fakeengine.Start(t, fakeengine.Options{Podman: true, Controllers: []string{"memory", "pids"}})
	for _, host := range []string{podman.Host, fake.Host} {
		c, err := ConnectTo(t.Context(), host)
		require.NoError(t, err)
		defer func() { _ = c.Close() }()

		limits, err := c.podmanLimits(t.Context())
		require.NoError(t, err)
		assert.True(t, limits.Memory, host)
		facts, err := c.Facts(t.Context())
		require.NoError(t, err)
		assert.False(t, facts.NeedsProbe(), host)

		create := client.ContainerCreateOptions{
			Name: "twice", Config: &container.Config{Image: fakeengine.Image, Cmd: strings.Fields("sh -c true")},
			HostConfig: &container.HostConfig{NetworkMode: "none"},
		}
		_, err = c.ContainerCreate(t.Context(), create)
		require.NoError(t, err)
		_, err = c.ContainerCreate(t.Context(), create)
		assert.ErrorContains(t, err, "that name is already in use", host)
	}
}
