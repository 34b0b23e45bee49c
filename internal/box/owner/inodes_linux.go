package owner

import "golang.org/x/sys/unix"

// reusesInodes says that a new folder can get the inode of one that was deleted.
const reusesInodes = true

// keepsInodes is false on the file systems that may number their files anew at each mount.
func keepsInodes(dir string) bool {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return true
	}
	switch uint32(st.Type) {
	case unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	return true
}
