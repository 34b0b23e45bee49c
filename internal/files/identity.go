package files

import (
	"io/fs"
	"syscall"
)

// An Identity stays with a file when it is moved or edited, and changes when it is replaced.
type Identity struct {
	Inode uint64 `json:"inode"`
	// Born tells apart two files that had one inode in turn, as the first and the
	// third version of a configuration do on ext4.
	Born int64 `json:"born,omitempty"`
}

// IdentityOf takes the result of an Lstat of path.
func IdentityOf(path string, info fs.FileInfo) Identity {
	return Identity{Inode: info.Sys().(*syscall.Stat_t).Ino, Born: born(path)}
}
