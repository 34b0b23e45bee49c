package files

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	return Identity{Inode: info.Sys().(*syscall.Stat_t).Ino, Born: Born(path)}
}

// ChangedSince reports whether a file may have been written, moved or replaced since a time.
func ChangedSince(path string, t time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) != nil || st.Ctim.Nano() >= t.UnixNano()
}
