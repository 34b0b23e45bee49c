package reset

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Mode: os.ModeSymlink, Data: []byte(target)}
}

func TestDeletesOnlyWhatIsPlainlyAVenv(t *testing.T) {
	top := t.TempDir()
	require.NoError(t, os.CopyFS(top, fstest.MapFS{
		"outside/pyvenv.cfg":       {},
		"ws/pyvenv.cfg":            {},
		"ws/src/main.py":           {},
		"ws/.venv/pyvenv.cfg":      {},
		"ws/.venv/lib/project":     link("../../src"),
		"ws/.venv/elsewhere":       link("../../outside"),
		"ws/api/half/.setup-pkgs":  {},
		"ws/planted":               link("../outside"),
		"ws/up":                    link(".."),
		"ws/mixed/pyvenv.cfg":      {},
		"ws/mixed/pyproject.toml":  {},
		"ws/api/kept/requirements": {},
	}))
	workspace := filepath.Join(top, "ws")

	for name, want := range map[string]string{
		".": "not a folder inside", "../outside": "not a folder inside", top: "not a folder inside",
		"planted": "symlink", "up/outside": "symlink", "src/main.py": "a file", "src": "not a venv", "mixed": "holds a project",
	} {
		_, err := FindVenv(workspace, name)
		assert.ErrorContains(t, err, want, name)
	}
	for name, recorded := range map[string]bool{".venv": false, "/workspace/api/half": true} {
		venv, err := FindVenv(workspace, name)
		require.NoError(t, err)
		assert.Equal(t, recorded, venv.Recorded)
		require.NoError(t, venv.Delete())
		assert.NoDirExists(t, venv.Path())

		venv, err = FindVenv(workspace, name)
		require.NoError(t, err)
		assert.Nil(t, venv)
	}
	for _, kept := range []string{"outside/pyvenv.cfg", "ws/src/main.py", "ws/api/kept/requirements"} {
		assert.FileExists(t, filepath.Join(top, kept))
	}
}

func TestTheBoxsVenvIsChosenOverTheHosts(t *testing.T) {
	workspace := t.TempDir()
	for _, c := range []struct{ add, want string }{
		{".venv/pyvenv.cfg", ".venv"},
		{".venv-box/pyvenv.cfg", ".venv-box"},
		{".venv/.setup-pkgs", ".venv"},
	} {
		require.NoError(t, os.CopyFS(workspace, fstest.MapFS{c.add: {}}))
		venv, err := FindVenv(workspace, "")
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(workspace, c.want), venv.Path())
	}
}
