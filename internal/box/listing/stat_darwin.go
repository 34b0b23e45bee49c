package listing

import "golang.org/x/sys/unix"

// keepsChangeTimes reports whether a file system is known to stamp a folder
// whenever its entries change, in a way that no process can undo.
func keepsChangeTimes(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && unix.ByteSliceToString(fs.Fstypename[:]) == "apfs"
}
