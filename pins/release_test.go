package pins_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/lock/golock"
	"boxbuild/pins"
)

// A fork keeps its own declaration and locks when it merges a later boxbuild.

func TestTheLastReleasesLocksOpen(t *testing.T) {
	t.Parallel()
	requireLocksOpen(t, releasedFiles(t, "9bbc65d"))
}

// That release had no more_lock.go, so a merge brings ours, with a uv that the fork
// never declared. CHANGELOG.md tells it to run `make pins`, which empties the file.
func TestTheFirstReleasesLocksOpen(t *testing.T) {
	t.Parallel()
	fork := releasedFiles(t, "6d6ee4d")
	out, err := checkLocks(t, fork)
	require.Error(t, err)
	assert.Contains(t, out, "python uv: wanted nothing")
	assert.Contains(t, out, "run `make pins`")

	empty, err := golock.Render(pins.Lock{})
	require.NoError(t, err)
	fork["more_lock.go"] = empty["more_lock.go"]
	requireLocksOpen(t, fork)
}

// releasedFiles returns the declaration and the generated files of a commit, by name.
func releasedFiles(t *testing.T, commit string) map[string][]byte {
	git := func(args ...string) []byte {
		out, err := exec.CommandContext(t.Context(), "git", args...).Output()
		require.NoError(t, err, "this test needs the commit %s: git fetch --unshallow", commit)
		return out
	}
	files := map[string][]byte{}
	for name := range strings.FieldsSeq(string(git("ls-tree", "--name-only", commit))) {
		if name == "declaration.go" || strings.HasSuffix(name, "_lock.go") {
			files[name] = git("show", commit+":pins/"+name)
		}
	}
	require.Contains(t, files, "declaration.go")
	require.Contains(t, files, "apt_lock.go")
	return files
}

func requireLocksOpen(t *testing.T, files map[string][]byte) {
	out, err := checkLocks(t, files)
	require.NoError(t, err, out)
	require.Contains(t, out, "--- PASS: TestLockMatchesDeclaration")
	require.Contains(t, out, "--- PASS: TestLookupHandsOutACopy")
}

// checkLocks runs this package's checks of the lock, with some of its files replaced.
func checkLocks(t *testing.T, files map[string][]byte) (output string, err error) {
	dir, replace := t.TempDir(), map[string]string{}
	for name, source := range files {
		replace[name] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(replace[name], source, 0o600))
	}
	mapping, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlay, mapping, 0o600))

	out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-short", "-vet=off", "-v",
		"-run", "^(TestLockMatchesDeclaration|TestLookupHandsOutACopy)$", ".").CombinedOutput()
	return string(out), err
}
