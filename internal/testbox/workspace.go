package testbox

import (
	"os"
	"testing"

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
	return dir
}
