package snapshot

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes a new file that shares the blocks of source. After an error there is no file.
func cloneFile(source *os.File, dir int, name string) error {
	target, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	if err = cmp.Or(unix.IoctlFileClone(target, int(source.Fd())), unix.Close(target)); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}
