package owner

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// isMountRoot asks the kernel, since a bind mount can have the device of the folder above.
func isMountRoot(dir string) bool {
	var st, above unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, 0, &st) != nil {
		return true
	} else if st.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	}
	return unix.Statx(unix.AT_FDCWD, filepath.Dir(dir), 0, 0, &above) != nil || st.Dev_major != above.Dev_major || st.Dev_minor != above.Dev_minor
}

func inMemory(dir string) bool {
	var st unix.Statfs_t
	return unix.Statfs(dir, &st) == nil && uint32(st.Type) == unix.TMPFS_MAGIC
}
