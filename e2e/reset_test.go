package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/pins"
)

func workspaceWithVenv(t *testing.T) string {
	dir := testbox.Workspace(t)
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{"main.py": {}, ".venv/pyvenv.cfg": {}, ".venv/lib/module.py": {}}))
	return dir
}

func TestResetVenvAsksFirst(t *testing.T) {
	t.Parallel()
	dir := workspaceWithVenv(t)
	for _, c := range []struct {
		answer, says string
		code         int
		stays        bool
	}{
		{"", "--yes", 1, true},
		{"\n", "nothing was changed", 0, true},
		{"yeah no\n", "nothing was changed", 0, true},
		{"Y\r\n", "delete the venv", 0, false},
		{"", "nothing to delete", 0, false},
	} {
		cmd := testbox.Command(t, "reset", "venv")
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(c.answer)
		out := testbox.Run(t, cmd)
		assert.Equal(t, c.code, out.Code, c)
		assert.Contains(t, out.Stdout+out.Stderr, c.says, c)
		_, err := os.Stat(filepath.Join(dir, ".venv"))
		assert.Equal(t, c.stays, err == nil, c)
	}
	assert.FileExists(t, filepath.Join(dir, "main.py"))
}

// A builder that is not there shows whether a build was tried, and spares a cold one.
func TestResetImageBuildsThoughTheImageIsThere(t *testing.T) {
	t.Parallel()
	image, nowhere := testbox.Image(t), "unix://"+filepath.Join(t.TempDir(), "none")
	out := testbox.Run(t, testbox.Command(t, "reset", "image", "--addr", nowhere))
	assert.Contains(t, out.Stdout, "replace the image "+image)
	assert.NotContains(t, out.Stderr, nowhere)

	out = testbox.Run(t, testbox.Command(t, "reset", "image", "--addr", nowhere, "--yes"))
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, nowhere)
	testbox.Must(t, testbox.Command(t, "run", "--workspace", testbox.Workspace(t), "--addr", nowhere, "true"))
}

// `reset all` removes every image of boxbuild's, so it gets an engine of its own.
func TestResetAllRemovesOnlyWhatBoxbuildMade(t *testing.T) {
	t.Parallel()
	testbox.Long(t)
	ctx, host := t.Context(), daemons.StartDocker(t).Host
	c, err := engine.ConnectTo(ctx, host)
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	boxbuild := func(args ...string) testbox.Outcome {
		cmd := testbox.Command(t, args...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+host)
		return testbox.Run(t, cmd)
	}

	unused, used := images.Ref(pins.DefaultBox, false, digest.FromString("a")), images.Ref(pins.DefaultBox, true, digest.FromString("b"))
	for _, ref := range []string{unused, used, "boxbuild:mine", "other:1"} {
		var layer bytes.Buffer
		files := tar.NewWriter(&layer)
		require.NoError(t, files.WriteHeader(&tar.Header{Name: ref}))
		require.NoError(t, files.Close())
		reply, err := c.ImageImport(ctx, client.ImageImportSource{Source: &layer, SourceName: "-"}, ref,
			client.ImageImportOptions{Changes: []string{"LABEL boxbuild.box=" + pins.DefaultBox}})
		require.NoError(t, err)
		_, err = io.Copy(io.Discard, reply)
		require.NoError(t, errors.Join(err, reply.Close()))
	}
	holder, err := c.ContainerCreate(ctx, client.ContainerCreateOptions{Config: &container.Config{Image: used, Cmd: []string{"x"}}})
	require.NoError(t, err)

	// These runs find no command in the image, but make their state volumes.
	dir, other := testbox.Workspace(t), testbox.Workspace(t)
	volumes := func() int {
		list, err := c.VolumeList(ctx, client.VolumeListOptions{})
		require.NoError(t, err)
		return len(list.Items)
	}
	for _, workspace := range []string{dir, other} {
		boxbuild("run", "--image", "other:1", "--network", "none", "--workspace", workspace, "x")
	}
	require.Equal(t, 2, volumes())
	require.NoError(t, os.CopyFS(dir, os.DirFS(workspaceWithVenv(t))))
	tags := func() (tags []string) {
		list, err := c.ImageList(ctx, client.ImageListOptions{})
		require.NoError(t, err)
		for _, image := range list.Items {
			tags = append(tags, image.RepoTags...)
		}
		return tags
	}

	out := boxbuild("reset", "all", "--workspace", dir)
	assert.Regexp(t, `(?s)volume boxbuild-state-.*\.venv.*`+unused+`.*\[y/N\]`, out.Stdout)
	assert.Len(t, tags(), 4)
	assert.Equal(t, 2, volumes())

	out = boxbuild("reset", "all", "--workspace", dir, "--yes")
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, used+" stays")
	assert.ElementsMatch(t, []string{used, "boxbuild:mine", "other:1"}, tags())
	assert.Equal(t, 1, volumes())
	assert.NoDirExists(t, filepath.Join(dir, ".venv"))
	assert.FileExists(t, filepath.Join(dir, "main.py"))

	_, err = c.ContainerRemove(ctx, holder.ID, client.ContainerRemoveOptions{})
	require.NoError(t, err)
	assert.Zero(t, boxbuild("reset", "all", "--workspace", dir, "--yes").Code)
	assert.ElementsMatch(t, []string{"boxbuild:mine", "other:1"}, tags())
	assert.Equal(t, 1, volumes(), "the other workspace keeps its history")
}
