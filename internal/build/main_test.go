package build

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/builder"
	"boxbuild/internal/engine"
	"boxbuild/internal/images"
	"boxbuild/internal/solve"
	"boxbuild/internal/testbox"
	"boxbuild/llb"
	"boxbuild/pins"
)

func TestMain(m *testing.M) { testbox.Main(m) }

// bench builds on the machine's buildkitd, whose cache holds the real box, and
// into its engine.
type bench struct {
	*Site
	t       *testing.T
	box     pins.Box
	options Options
	notes   []string
}

func newBench(t *testing.T) *bench {
	testbox.Image(t)
	client, err := engine.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	platform, err := client.Platform(t.Context())
	require.NoError(t, err)

	b := &bench{t: t}
	b.Site = &Site{Notify: func(line string) { b.notes = append(b.notes, line) }}
	b.box, err = pins.Lookup(pins.DefaultBox, pins.Platform(platform))
	require.NoError(t, err)
	b.options = Options{
		Connect: func(ctx context.Context) (*builder.Builder, error) {
			return builder.Connect(ctx, builder.Options{Engine: func(context.Context) (*engine.Client, error) { return client, nil }})
		},
		Display: func() (*solve.Progress, error) { return solve.NewProgress(io.Discard, "quiet") },
		Engine:  &images.Store{Engine: client},
	}
	return b
}

func (b *bench) plan(harness string) *Plan {
	plan, err := b.Plan(b.t.Context(), Choice{Box: b.box, Harness: harness})
	require.NoError(b.t, err)
	return plan
}

// build removes the image when the test ends, if it made it.
func (b *bench) build(plan *Plan) (*Outcome, error) {
	outcome, err := b.Build(b.t.Context(), []*Plan{plan}, b.options)
	if err == nil && outcome.Built {
		b.t.Cleanup(func() { require.NoError(b.t, b.options.Engine.Remove(context.Background(), outcome.Plans[0].Ref)) })
	}
	return outcome, err
}

// fails requires that a plan does not build and leaves no image.
func (b *bench) fails(plan *Plan) error {
	_, err := b.build(plan)
	require.Error(b.t, err)
	found, findErr := b.options.Engine.Find(b.t.Context(), plan.Ref)
	require.NoError(b.t, findErr)
	require.Nil(b.t, found)
	return err
}

// solveTampered solves a plan whose inputs pass through tamper.
func (b *bench) solveTampered(plan *Plan, tamper func(llb.File, *solve.Content)) error {
	t := b.t
	fetcher, err := b.Fetcher()
	require.NoError(t, err)
	honest, err := newSupplier(t.Context(), fetcher, []*Plan{plan})
	require.NoError(t, err)
	builder, err := b.options.Connect(t.Context())
	require.NoError(t, err)
	defer func() { _ = builder.Close() }()

	_, err = solve.Solve(t.Context(), solve.Request{
		Builder:      builder,
		Targets:      []solve.Target{{Image: plan.Recipe}},
		Destinations: destinations(plan, b.options),
		Supply: func(ctx context.Context, file llb.File) (solve.Content, error) {
			content, err := honest.supply(ctx, file)
			tamper(file, &content)
			return content, err
		},
	})
	return err
}

func (b *bench) sh(ref, script string) string {
	return testbox.Must(b.t, b.command(ref, script))
}

func (b *bench) command(ref, script string) *exec.Cmd {
	return testbox.Command(b.t, "run", "--image", ref, "--workspace", testbox.Workspace(b.t), "sh", "-ec", script)
}

func (b *bench) deb(name pins.AptPackage) *pins.Deb {
	return &b.box.Debs[slices.IndexFunc(b.box.Debs, func(d pins.Deb) bool { return d.Name == name })]
}

// harnessFolder is one that no earlier run of the tests has built.
func harnessFolder(t *testing.T, install string) string {
	dir := t.TempDir()
	script := "#!/bin/bash\n# " + rand.Text() + "\n" + install + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "install.sh"), []byte(script), 0o755))
	return dir
}
