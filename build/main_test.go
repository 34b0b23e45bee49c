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

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/testbox"
	"boxbuild/internal/verify"
	"boxbuild/llb"
	"boxbuild/pins"
)

func TestMain(m *testing.M) { testbox.Main(m) }

// bench builds on the machine's buildkitd, whose cache holds the real box, and
// into its engine.
type bench struct {
	*Client
	t        *testing.T
	store    *images.Store
	box      pins.Box
	fallback bool
	options  ImageOptions
	notes    []string
}

func newBench(t *testing.T) *bench {
	testbox.Image(t)
	b := &bench{t: t}
	b.Client = New(Options{Notify: func(line string) { b.notes = append(b.notes, line) }})
	t.Cleanup(func() { _ = b.Close() })
	platform, err := b.Platform(t.Context())
	require.NoError(t, err)
	b.store, err = b.images(t.Context())
	require.NoError(t, err)
	b.box, err = pins.Lookup(pins.DefaultBox, platform)
	require.NoError(t, err)
	return b
}

func (b *bench) plan(harness string) *Box {
	lock := pins.Lock{Declaration: pins.Declared(), Boxes: []pins.Box{b.box}}
	box, err := b.Select(b.t.Context(), lock, Choice{Platform: b.box.Platform, Harness: harness, Fallback: b.fallback})
	require.NoError(b.t, err)
	return box
}

// build removes the image when the test ends, if it made it.
func (b *bench) build(box *Box) (*Image, error) {
	image, err := b.Image(b.t.Context(), b.options, box)
	if err == nil && image.Built {
		b.t.Cleanup(func() { require.NoError(b.t, b.store.Remove(context.Background(), image.Ref)) })
	}
	return image, err
}

// drift is what differs in a box's image from that box, whatever its lock is like.
func (b *bench) drift(box *Box) []verify.Difference {
	t, ctx := b.t, b.t.Context()
	fetcher, err := b.fetcher()
	require.NoError(t, err)
	v := &verify.Verifier{Fetcher: fetcher, Records: records.Default()}
	image, err := v.FromEngine(ctx, b.store.Engine, box.Ref, "")
	require.NoError(t, err)
	result, err := v.Check(ctx, image, box.Pins, box.inputs(box.Pins.Downloads()))
	require.NoError(t, err)
	return result.Differences
}

// fails requires that a plan does not build and leaves no image.
func (b *bench) fails(plan *Box) error {
	_, err := b.build(plan)
	require.Error(b.t, err)
	found, findErr := b.store.Find(b.t.Context(), plan.Ref)
	require.NoError(b.t, findErr)
	require.Nil(b.t, found)
	return err
}

// solveTampered solves a plan whose inputs pass through tamper.
func (b *bench) solveTampered(box *Box, tamper func(llb.File, *solve.Content)) error {
	honest, err := b.supplier(b.t.Context(), []*Box{box})
	require.NoError(b.t, err)
	request := (&job{Client: b.Client, store: b.store}).request([]*Box{box}, func(ctx context.Context, file llb.File) (solve.Content, error) {
		content, err := honest.supply(ctx, file)
		tamper(file, &content)
		return content, err
	})
	_, err = b.solveRequest(b.t.Context(), request)
	return err
}

func inMemory(data []byte) solve.Content {
	return solve.Content{Size: int64(len(data)), Open: func() (io.ReadCloser, error) { return fetch.InMemory(data), nil }}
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
