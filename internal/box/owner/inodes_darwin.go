package owner

import "golang.org/x/sys/unix"

// reusesInodes says that a new folder can get the inode of one that was deleted.
const reusesInodes = false

// keepsInodes is false on the file systems that may number their files anew at each mount.
func keepsInodes(dir string) bool {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil {
		return true
	}
	name := unix.ByteSliceToString(st.Fstypename[:])
	return name == "apfs" || name == "hfs"
}
