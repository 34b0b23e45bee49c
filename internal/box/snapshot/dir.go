package snapshot

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"boxbuild/internal/files"
)

// The owner's permission bits that a Dir needs on each folder.
const (
	Read  = 0o500
	Write = 0o700
)

// A Dir opens the folders below a root without following a symlink, not even one that a running box swaps in.
// If a box has made a folder inaccessible with chmod, it adds the permissions, and Close restores the mode.
// Paths are relative to the root, which is ".". It is safe for concurrent use.
type Dir struct {
	path   string
	access uint32
	fd     int
	// Status is the root's stat result from before it was opened.
	Status unix.Stat_t

	mu    sync.Mutex
	modes map[string]uint32
}

// OpenDir opens root, a path without symlinks. access is Read or Write.
func OpenDir(root string, access uint32) (*Dir, error) {
	d := &Dir{path: root, access: access, modes: map[string]uint32{}}
	err := unix.Lstat(root, &d.Status)
	if err == nil {
		d.fd, err = d.enter(unix.AT_FDCWD, root, ".", &d.Status)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	return d, nil
}

var euid = uint32(os.Geteuid())

// enter opens the folder name in parent, which is at dir and has the status st.
func (d *Dir) enter(parent int, name, dir string, st *unix.Stat_t) (int, error) {
	if mode := uint32(st.Mode); mode&d.access != d.access && st.Uid == euid && euid != 0 && mode&unix.S_IFMT == unix.S_IFDIR {
		if d.chmod(dir, mode|d.access) == nil {
			d.SetMode(dir, mode)
		}
	}
	return openAt(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// Open returns a descriptor of a folder, which the caller closes.
func (d *Dir) Open(dir string) (int, error) {
	fd, err := openAt(d.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY)
	here := "."
	for name := range strings.SplitSeq(dir, "/") {
		if err != nil || name == "." {
			break
		}
		parent := fd
		var st unix.Stat_t
		here = Join(here, name)
		err = unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil {
			fd, err = d.enter(parent, name, here, &st)
		}
		_ = unix.Close(parent)
	}
	return fd, err
}

// ReadFile returns a plain file of at most limit bytes.
func (d *Dir) ReadFile(name string, limit int64) ([]byte, error) {
	file, err := files.OpenUnlinked(d.path, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return files.ReadAll(file, limit)
}

// SetMode schedules a folder's mode to be set by Close.
func (d *Dir) SetMode(dir string, mode uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.modes[dir] = mode
}

// Close sets the modes, the innermost first.
func (d *Dir) Close() (err error) {
	for _, dir := range slices.SortedFunc(maps.Keys(d.modes), func(a, b string) int { return len(path.Clean("/"+b)) - len(path.Clean("/"+a)) }) {
		fd, failed := d.Open(dir)
		if failed == nil {
			failed = errors.Join(unix.Fchmod(fd, d.modes[dir]&^unix.S_IFMT), unix.Close(fd))
		}
		if failed != nil && !files.Absent(failed) && failed != unix.ELOOP {
			err = errors.Join(err, &fs.PathError{Op: "chmod", Path: path.Join(d.path, dir), Err: failed})
		}
	}
	return errors.Join(err, unix.Close(d.fd))
}

// chmod is for a folder that cannot be opened yet. Only an os.Root does that
// without following a link to the outside on every kernel.
func (d *Dir) chmod(dir string, mode uint32) error {
	if dir == "." {
		return unix.Chmod(d.path, mode&^unix.S_IFMT)
	}
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return root.Chmod(dir, fs.FileMode(mode).Perm())
}

// openAt follows no symlink, and does not block on a pipe.
func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
		if err != unix.EINTR {
			return fd, err
		}
	}
}

func openFileAt(dir int, name string, flags int) (*os.File, error) {
	fd, err := openAt(dir, name, flags)
	if err != nil {
		return nil, err
	}
	// os.NewFile would register a non-blocking file with the poller, which costs three more system calls.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0)
	return os.NewFile(uintptr(fd), name), nil
}
