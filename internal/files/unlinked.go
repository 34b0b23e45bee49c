package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// OpenUnlinked opens the regular file name in the folder dir. It follows no symlink on the
// way, not even one that a running box swaps in, and does not wait for a pipe.
func OpenUnlinked(dir, name string) (*os.File, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%s leads out of %s", name, dir)
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for part := range strings.SplitSeq(filepath.Clean(name), "/") {
		fd, err := unix.Openat(int(f.Fd()), part, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		_ = f.Close()
		if errors.Is(err, unix.ELOOP) {
			return nil, fmt.Errorf("%s is a symlink, which a box may have pointed anywhere; replace it with the real file or folder", part)
		} else if err != nil {
			return nil, err
		}
		f = os.NewFile(uintptr(fd), filepath.Join(dir, name))
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return f, nil
}
