//go:build engines

package builder

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox/daemons"
)

func TestBuilderInOtherEngines(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *daemons.Engine{
		"docker-containerd": daemons.StartNewDocker,
		"podman":            func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, false) },
		"podman-rootless":   func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, true) },
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			eng, err := engine.ConnectTo(t.Context(), d.Host)
			require.NoError(t, err)
			defer func() { _ = eng.Close() }()
			facts, err := eng.Facts(t.Context())
			require.NoError(t, err)
			t.Logf("%+v", facts)
			require.Equal(t, name != "docker-containerd", eng.Podman())
			require.Equal(t, name == "podman-rootless", facts.Rootless)

			opts := Options{Engine: func(context.Context) (*engine.Client, error) { return eng, nil }, Notify: func(s string) { t.Log(s) }}
			if !facts.ContainerdStore {
				opts.Image = d.BuilderImage(t)
			}
			var first errgroup.Group
			for range 3 {
				first.Go(func() error {
					_, err := connectName(t, opts)
					return err
				})
			}
			require.NoError(t, first.Wait(), "first builds at once")

			b, err := Connect(t.Context(), opts)
			require.NoError(t, err)
			defer func() { _ = b.Close() }()
			t.Log(b.Name)
			require.Equal(t, name == "docker-containerd", b.InEngine)
			runStep(t, b)
		})
	}
}
