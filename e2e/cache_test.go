package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/cache"
	"boxbuild/internal/engine"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/daemons"
	"boxbuild/internal/text"
)

// A prune removes images too, so this has an engine and a cache of its own.
func TestPruneAsksBeforeItRemovesTheStateOfDeletedFolders(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	private := daemons.StartDocker(t)
	image, state, downloads := private.ImportPrograms(t, "localhost/shell:latest"), t.TempDir(), t.TempDir()
	c, err := engine.ConnectTo(t.Context(), private.Host)
	require.NoError(t, err)
	defer func() { _ = c.Close() }()
	command := func(args ...string) *exec.Cmd {
		cmd := testbox.Command(t, args...)
		cmd.Env = append(cmd.Env, "DOCKER_HOST="+private.Host, "XDG_STATE_HOME="+state, "XDG_CACHE_HOME="+downloads)
		return cmd
	}
	run := func(env ...string) string {
		dir := testbox.Workspace(t)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "file"), []byte("content"), 0o644))
		cmd := command("run", "--workspace", dir, "--image", image, "--network", "none", "sh", "-c", ":")
		cmd.Env = append(cmd.Env, env...)
		testbox.Must(t, cmd)
		return dir
	}
	owners := func() (owners []string) {
		list, err := c.VolumeList(t.Context(), client.VolumeListOptions{})
		require.NoError(t, err)
		for _, v := range list.Items {
			owners = append(owners, v.Labels["boxbuild.state"])
		}
		return owners
	}
	items := func(args ...string) map[string]cache.Item {
		var printed struct{ Items []cache.Item }
		require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, command(append(args, "--json")...))), &printed))
		byName := map[string]cache.Item{}
		for _, item := range printed.Items {
			byName[item.Kind+" "+item.Name] = item
		}
		return byName
	}

	live, deleted, foreign := run(), run(), run("XDG_STATE_HOME="+t.TempDir())
	const clone = "/boxbuild/clone/aaaaaaaaaaaaaaaa"
	_, err = c.VolumeCreate(t.Context(), client.VolumeCreateOptions{Name: "boxbuild-state-v1-" + text.ShortHash(clone) + "-1000", Labels: map[string]string{"boxbuild.state": clone}})
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(deleted))
	require.NoError(t, os.RemoveAll(foreign))

	listed := items("cache", "list")
	assert.True(t, listed["state "+live].Current)
	assert.True(t, listed["state "+deleted].Gone)
	assert.True(t, listed["checkpoints "+deleted].Gone)
	assert.True(t, listed["checkpoints "+live].Current)
	assert.Len(t, listed["state "+deleted].Volumes, 1)
	assert.Contains(t, listed["state "+foreign].Note, "another user's")
	assert.NotContains(t, listed, "state "+clone)

	out := testbox.Run(t, command("cache", "prune", "--all"))
	assert.Zero(t, out.Code)
	assert.Contains(t, out.Stderr, "the state of 1 folder (deleted or moved) stays")
	assert.Contains(t, items("cache", "prune", "--dry-run", "--yes"), "state "+deleted)
	answer := func(reply string) {
		cmd := command("cache", "prune")
		term := startOnTerminal(t, cmd)
		term.until(deleted)
		term.until("[y/N]")
		term.press(reply + "\n")
		require.NoError(t, cmd.Wait())
	}
	answer("")
	assert.ElementsMatch(t, []string{live, deleted, foreign, clone}, owners())
	answer("y")
	assert.ElementsMatch(t, []string{live, foreign, clone}, owners())
	(&sandboxUser{t: t, state: state}).assertNotStored(deleted)

	testbox.Must(t, command("cache", "prune", "--yes", "--gone", "/"))
	assert.ElementsMatch(t, []string{live, clone}, owners())

	testbox.Must(t, command("reset", "all", "--workspace", live, "--yes"))
	assert.Contains(t, testbox.Must(t, command("history", "--all")), live)
	testbox.Must(t, command("reset", "history", "--workspace", live, "--yes"))
	assert.Empty(t, testbox.Must(t, command("history", "--all")))
	assert.NotContains(t, items("cache", "list"), "checkpoints "+live)
}
