package pins_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// A fork keeps its own declaration and locks when it takes a later boxbuild.
func TestTheFirstReleasesLocksStillCompileAndOpen(t *testing.T) {
	t.Parallel()
	const release = "6d6ee4d"
	dir, replace := t.TempDir(), map[string]string{}
	for _, name := range []string{"declaration.go", "declaration_lock.go", "apt_lock.go", "harness_lock.go", "opencode_lock.go", "python_lock.go"} {
		source, err := exec.CommandContext(t.Context(), "git", "show", release+":pins/"+name).Output()
		require.NoError(t, err, "this test needs the commit %s: git fetch --unshallow", release)
		replace[name] = filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(replace[name], source, 0o600))
	}
	mapping, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlay, mapping, 0o600))

	out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-short", "-vet=off", "-v",
		"-run", "^(TestLockMatchesDeclaration|TestLookupHandsOutACopy)$", ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: TestLockMatchesDeclaration")
	require.Contains(t, string(out), "--- PASS: TestLookupHandsOutACopy")
}
