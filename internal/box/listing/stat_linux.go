package listing

import (
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// keepsChangeTimes reports whether a file system is known to stamp a folder
// whenever its entries change, in a way that no process can undo.
func keepsChangeTimes(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
	}, uint32(fs.Type))
}
