package workspace

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func TestFindWorkspace(t *testing.T) {
	top := files.RealPath(t.TempDir())
	home, project := top+"/home", top+"/home/project"
	require.NoError(t, os.MkdirAll(project, 0o755))
	t.Setenv("HOME", home)
	t.Chdir(project)
	found := func(dir string) string {
		path, err := Find(dir)
		require.NoError(t, err)
		return path
	}

	assert.Equal(t, project, found(""))
	require.NoError(t, os.Symlink(t.TempDir(), "workspace"))
	assert.Equal(t, project, found(""), "a symlink is not followed by default")
	require.NoError(t, os.Rename("workspace", "link"))
	require.NoError(t, os.Mkdir("workspace", 0o755))
	assert.Equal(t, filepath.Join(project, "workspace"), found(""))
	assert.Equal(t, files.RealPath("link"), found("link"))

	require.NoError(t, os.Symlink(home, "home"))
	require.NoError(t, os.WriteFile("file", nil, 0o644))
	for dir, want := range map[string]string{
		"/": "whole host", "..": "home folder", top: "home folder", "home": "home folder",
		"missing": "does not exist", "file": "not a folder",
	} {
		_, err := Find(dir)
		require.ErrorIs(t, err, fault.ErrInvalid, dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheRecordsAreNeverMounted(t *testing.T) {
	dir := files.RealPath(t.TempDir())
	_, err := Look(Request{State: state.Store(dir + "/not/made/yet"), Main: mounts.Folders{{Source: dir, Target: contract.Workspace}}})
	assert.ErrorContains(t, err, "XDG_STATE_HOME")
}

func FuzzAPrivatePathStaysInside(f *testing.F) {
	for _, seed := range []string{".venv", "~/.cargo", "a/../..", "./."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if ValidatePrivate([]string{given}) == nil {
			assert.True(t, strings.HasPrefix(path.Join("/top", strings.TrimPrefix(given, "~/")), "/top/"), given)
		}
	})
}
