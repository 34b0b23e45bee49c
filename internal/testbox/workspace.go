package testbox

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Workspace is an empty folder that a box can write to. A test that runs as
// root gets one that belongs to uid 1000.
func Workspace(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, 1000, 1000))
	}
	CleanState(t, dir)
	return dir
}

// CleanState removes, when the test ends, the volumes left by runs on a folder or under it. It does not use
// package runtime, so that the tests of runtime and of everything it imports can use this package.
func CleanState(t testing.TB, dir string) {
	t.Helper()
	if testing.Short() {
		return
	}
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	// Made now, since the test may yet change the variables that name the engine.
	engine, err := client.New(client.FromEnv)
	require.NoError(t, err)
	t.Cleanup(func() {
		defer func() { _ = engine.Close() }()
		const stateLabel, cloneLabel = "boxbuild.state", "boxbuild.clone.repository"
		ctx := context.Background()
		list, err := engine.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", "boxbuild-")})
		require.NoError(t, err)
		under := func(path string) bool { return strings.HasPrefix(path+"/", dir+"/") }
		cloneOwners := map[string]bool{}
		for _, volume := range list.Items {
			if under(volume.Labels[cloneLabel]) {
				cloneOwners["/boxbuild/clone/"+strings.TrimPrefix(volume.Name, "boxbuild-clone-v1-")] = true
			}
		}
		for _, volume := range list.Items {
			if owner := volume.Labels[stateLabel]; under(owner) || cloneOwners[owner] || under(volume.Labels[cloneLabel]) {
				RemoveVolume(t, engine, volume.Name)
			}
		}
	})
}

// RemoveVolume removes a volume if it exists, and the containers that use it: the end of a
// test kills the commands that it left running, but not their boxes.
func RemoveVolume(t testing.TB, engine client.APIClient, name string) {
	ctx := context.Background()
	users, err := engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("volume", name)})
	require.NoError(t, err)
	for _, user := range users.Items {
		_, _ = engine.ContainerRemove(ctx, user.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	}
	// Another test's run may be removing such a box just now.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := engine.VolumeRemove(ctx, name, client.VolumeRemoveOptions{Force: true})
		assert.NoError(c, err)
	}, time.Minute, 50*time.Millisecond)
}
