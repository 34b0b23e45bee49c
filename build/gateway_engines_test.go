//go:build engines

package build

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
)

func TestEnginesHoldTheGatewayThatTheBinaryGives(t *testing.T) {
	for name, start := range map[string]func(*testing.T) Options{
		"Docker 28": func(t *testing.T) Options { return Options{Host: daemons.StartNewDocker(t).Host} },
		"Podman, from a rootless builder": func(t *testing.T) Options {
			return Options{Host: daemons.StartPodman(t, false).Host, Builder: Builder{Addr: daemons.StartRootlessBuildkit(t).Addr}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, opts := t.Context(), start(t)
			opts.GatewayProgram, opts.Notify = testbox.Binary(t), func(line string) { t.Log(line) }
			c := New(opts)
			t.Cleanup(func() { _ = c.Close() })
			ref, err := c.EnsureGateway(ctx)
			require.NoError(t, err)
			g, err := c.gateway(ctx, "")
			require.NoError(t, err)
			_, layer, err := g.digests()
			require.NoError(t, err)

			store, err := c.images(ctx)
			require.NoError(t, err)
			listed, err := store.List(ctx)
			require.NoError(t, err)
			assert.True(t, slices.ContainsFunc(listed, func(i images.Image) bool { return i.Ref == ref && i.DiffIDs[0] == layer }), "%v", listed)
		})
	}
}
