package venv

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheHostsVenvsAreFound(t *testing.T) {
	dir, tree := t.TempDir(), fstest.MapFS{"recorded/" + Record: {}, "project/pyproject.toml": {}, "broken/pyvenv.cfg": {}}
	for name, activate := range map[string]string{
		".venv":       "export VIRTUAL_ENV=/home/ann/app/.venv\n",
		"api/.venv":   "VIRTUAL_ENV='/Users/ann/my app/api/.venv'\r\n",
		"relocatable": `VIRTUAL_ENV=''"$(dirname -- "$SCRIPT_PATH")"''`,
		"box":         "    export VIRTUAL_ENV=$(cygpath /workspace/box)\n    export VIRTUAL_ENV=/workspace/box\n",
		"sandbox":     "VIRTUAL_ENV=\"/workspace/repo/sandbox\"\n",
		"recorded":    "",
		"project":     "",
	} {
		tree[name+"/pyvenv.cfg"] = &fstest.MapFile{Data: []byte("\uFEFFhome = /usr/bin\r\n")}
		tree[name+"/bin/activate"] = &fstest.MapFile{Data: []byte(activate)}
	}
	require.NoError(t, os.CopyFS(dir, tree))
	require.NoError(t, os.Symlink(".venv", filepath.Join(dir, "link")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "api/pyvenv.cfg"), 0o600))
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	assert.Equal(t, []string{".venv", "api/.venv", "relocatable"}, FindOfHost(root, nil))
}
