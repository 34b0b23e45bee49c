package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestADeviceIsNeverReplaced(t *testing.T) {
	null := filepath.Join(t.TempDir(), "null")
	require.NoError(t, unix.Mknod(null, unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))), "this test makes a device, which needs root")
	require.NoError(t, Write(null, []byte("text"), 0o644))
	_, err := Create(null, 0o644)
	require.ErrorContains(t, err, "is a device")
	info, err := os.Lstat(null)
	require.NoError(t, err)
	assert.NotZero(t, info.Mode()&fs.ModeDevice)
}
