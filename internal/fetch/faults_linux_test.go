package fetch_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a mount namespace")
	}
	t.Parallel()
	w := newWorld(t)
	w.deb("large", bulk("large"))
	child := w.child("large")
	const script = `mount -t tmpfs -o size=128k tmpfs "$2" || exit
"$0" "$@"; echo "status $?, files left: $(find "$2" -type f | wc -l)"
mount -t tmpfs -o remount,size=1m tmpfs "$2" && "$0" "$@"`
	cmd := exec.CommandContext(t.Context(), "unshare", append([]string{"-Urm", "sh", "-c", script}, child.Args...)...)
	cmd.Env = child.Env
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "once there is room, it must succeed: %s", out)
	assert.Contains(t, string(out), "cannot store apt package large")
	assert.Contains(t, string(out), "is full; free some space")
	assert.Contains(t, string(out), "status 1, files left: 0")
	assert.Len(t, w.seen(), 2, "a full disk is no reason to download again")
}
