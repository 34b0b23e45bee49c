package owner

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/testbox"
)

func claimNew(t *testing.T, store state.Store, dir string) string {
	require.NoError(t, os.MkdirAll(dir, 0o755))
	_, err := Claim(store, dir, func(string) {})
	require.NoError(t, err)
	return dir
}

func TestOnlyAFolderThatThisUserHadAndDeletedIsGone(t *testing.T) {
	store, top := state.Store(t.TempDir()), files.RealPath(t.TempDir())
	dir := claimNew(t, store, filepath.Join(top, "a", "b"))
	assert.Equal(t, Present, PresenceOf(store, dir))
	require.NoError(t, os.RemoveAll(filepath.Dir(dir)))
	assert.Equal(t, Gone, PresenceOf(store, dir))
	assert.Equal(t, Unrecorded, PresenceOf(state.Store(t.TempDir()), dir))

	require.NoError(t, os.Symlink(filepath.Join(top, "unmounted"), filepath.Dir(dir)))
	assert.Equal(t, Away, PresenceOf(store, dir))
}

func TestAFolderOnADiskThatIsNotMountedIsNotGone(t *testing.T) {
	testbox.Long(t)
	store, top, other := state.Store(t.TempDir()), files.RealPath(t.TempDir()), t.TempDir()
	point := filepath.Join(top, "disk")
	require.NoError(t, os.Mkdir(point, 0o755))
	// A bind mount has the device of the folder above, which is the harder case.
	mount := func(source string) {
		require.NoError(t, syscall.Mount(source, point, "", syscall.MS_BIND, ""), "this test mounts a folder, which needs root")
	}
	t.Cleanup(func() { _ = syscall.Unmount(point, 0) })
	source := t.TempDir()
	mount(source)
	dir := claimNew(t, store, filepath.Join(point, "project"))

	require.NoError(t, syscall.Unmount(point, 0))
	assert.Equal(t, Away, PresenceOf(store, dir))
	mount(other)
	assert.Equal(t, Away, PresenceOf(store, dir), "another disk is there")
	require.NoError(t, syscall.Unmount(point, 0))
	require.NoError(t, os.Remove(point))
	assert.Equal(t, Away, PresenceOf(store, dir), "the mount point went with it")

	require.NoError(t, os.Mkdir(point, 0o755))
	mount(source)
	require.NoError(t, os.Remove(dir))
	assert.Equal(t, Gone, PresenceOf(store, dir))
}
