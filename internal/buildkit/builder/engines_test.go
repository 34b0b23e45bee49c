//go:build engines

package builder

import (
	"context"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	moby "github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox/daemons"
)

func TestBuilderInOtherEngines(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *daemons.Engine{
		"docker-containerd":           daemons.StartNewDocker,
		"docker-rootless":             func(t testing.TB) *daemons.Engine { return daemons.StartRootlessDocker(t, true) },
		"docker-rootless-without-sys": func(t testing.TB) *daemons.Engine { return daemons.StartRootlessDocker(t, false) },
		"podman":                      func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, false) },
		"podman-rootless":             func(t testing.TB) *daemons.Engine { return daemons.StartPodman(t, true) },
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			eng, err := engine.ConnectTo(t.Context(), d.Host)
			require.NoError(t, err)
			defer func() { _ = eng.Close() }()
			facts, err := eng.Facts(t.Context())
			require.NoError(t, err)
			t.Logf("%+v", facts)
			require.Equal(t, strings.HasPrefix(name, "podman"), eng.Podman())
			require.Equal(t, strings.Contains(name, "rootless"), facts.Rootless)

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

func TestABuilderThatMountsNoCgroupsIsReplaced(t *testing.T) {
	ctx := t.Context()
	d := daemons.StartRootlessDocker(t, false)
	eng, err := engine.ConnectTo(ctx, d.Host)
	require.NoError(t, err)
	defer func() { _ = eng.Close() }()
	opts := Options{Image: d.BuilderImage(t), Engine: func(context.Context) (*engine.Client, error) { return eng, nil }}
	old, err := eng.ContainerCreate(ctx, moby.ContainerCreateOptions{
		Name:       newContainerBuilder(eng, opts).name,
		Config:     &container.Config{Image: opts.Image, Labels: map[string]string{label: opts.Image}},
		HostConfig: &container.HostConfig{Privileged: true, NetworkMode: "host"},
	})
	require.NoError(t, err)
	_, err = eng.ContainerStart(ctx, old.ID, moby.ContainerStartOptions{})
	require.NoError(t, err)

	b, err := Connect(ctx, opts)
	require.NoError(t, err)
	before := runStep(t, b)
	require.NoError(t, b.Close())

	_, err = eng.ContainerStop(ctx, newContainerBuilder(eng, opts).name, moby.ContainerStopOptions{})
	require.NoError(t, err)
	b, err = Connect(ctx, opts)
	require.NoError(t, err)
	defer func() { _ = b.Close() }()
	require.Equal(t, before, runStep(t, b), "it starts again with its cache")
}
