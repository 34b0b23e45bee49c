package builder

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	moby "github.com/moby/moby/client"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/engine"
	"boxbuild/internal/testbox/daemons"
)

// runStep solves a step that writes a random number, and returns the number.
func runStep(t *testing.T, b *Builder) string {
	busybox, err := os.ReadFile(daemons.Tool(t, "busybox"))
	require.NoError(t, err)
	def, err := llb.Scratch().File(llb.Mkfile("/sh", 0o755, busybox)).
		Run(llb.Args([]string{"/sh", "-c", "read n </proc/sys/kernel/random/uuid; echo $n >/out/n"}), llb.Network(llb.NetModeNone)).
		AddMount("/out", llb.Scratch()).Marshal(t.Context())
	require.NoError(t, err)
	out := t.TempDir()
	statuses, said := make(chan *client.SolveStatus), make(chan string)
	go func() {
		var output []byte
		for status := range statuses {
			for _, log := range status.Logs {
				output = append(output, log.Data...)
			}
		}
		said <- string(output)
	}()
	_, err = b.Solve(t.Context(), def, client.SolveOpt{Exports: []client.ExportEntry{{Type: client.ExporterLocal, OutputDir: out}}}, statuses)
	require.NoError(t, err, <-said)
	n, err := os.ReadFile(filepath.Join(out, "n"))
	require.NoError(t, err)
	require.Len(t, n, 37)
	return string(n)
}

func TestContainerBuilder(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := daemons.StartDocker(t)
	eng, err := engine.ConnectTo(ctx, d.Host)
	require.NoError(t, err)
	defer func() { _ = eng.Close() }()
	with := func(image string) Options {
		return Options{Image: image, Engine: func(context.Context) (*engine.Client, error) { return eng, nil }, Notify: func(s string) { t.Log(s) }}
	}
	containers := func() int {
		list, err := eng.ContainerList(ctx, moby.ContainerListOptions{All: true})
		require.NoError(t, err)
		return len(list.Items)
	}
	opts := with(d.BuilderImage(t))

	_, err = Find(ctx, opts)
	require.ErrorIs(t, err, ErrNotStarted)
	require.Zero(t, containers())

	var first errgroup.Group
	for range 3 {
		first.Go(func() error {
			_, err := connectName(t, opts)
			return err
		})
	}
	require.NoError(t, first.Wait(), "first builds at once")
	require.Equal(t, 1, containers())

	b, err := Find(ctx, opts)
	require.NoError(t, err)
	before := runStep(t, b)
	require.NoError(t, b.Close())

	_, err = eng.ContainerStop(ctx, newContainerBuilder(eng, opts).name, moby.ContainerStopOptions{})
	require.NoError(t, err)
	b, err = Connect(ctx, opts)
	require.NoError(t, err)
	require.Equal(t, before, runStep(t, b), "a stopped builder starts again with its cache")
	require.NoError(t, b.Close())

	_, err = Connect(ctx, with(d.ImportPrograms(t, "localhost/not-buildkit:latest")))
	// Its entrypoint fails while it is being dialled, and either may be noticed first.
	require.Error(t, err)
	require.Regexp(t, "buildkitd: not found|the image has no buildctl", err.Error())
	require.Equal(t, 1, containers())
	t.Log(err)

	made, err := Containers(ctx, eng)
	require.NoError(t, err)
	require.Len(t, made, 1)
	require.Equal(t, opts.Image, made[0].Image)
	require.NoError(t, made[0].Remove(ctx, eng))
	require.Zero(t, containers())
	volumes, err := eng.VolumeList(ctx, moby.VolumeListOptions{})
	require.NoError(t, err)
	require.Empty(t, volumes.Items)
}
