package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

// A temporary file or folder is locked by the process that made it. So one that
// nobody holds was left by a kill, and can go.

const randomLength = 16

var temporary = regexp.MustCompile(fmt.Sprintf(`^\.?boxbuild-[a-z]+-[A-Z2-7]{%d}$`, randomLength))

func temporaryName(dir, prefix string) string {
	return filepath.Join(dir, prefix+rand.Text()[:randomLength])
}

// TempDir makes a private folder in parent, and removes those that killed processes left
// there. The prefix is "boxbuild-WORD-", with or without a dot before it.
func TempDir(parent, prefix string) (dir string, remove func() error, err error) {
	sweep(parent)
	f, err := makeTemporary(parent, prefix, func(name string) (*os.File, error) {
		if err := os.Mkdir(name, 0o700); err != nil {
			return nil, err
		}
		f, err := os.Open(name)
		if Absent(err) {
			return nil, errSwept
		}
		return f, err
	})
	if err != nil {
		return "", nil, err
	}
	return f.Name(), func() error {
		defer func() { _ = f.Close() }()
		return os.RemoveAll(f.Name())
	}, nil
}

var errSwept = errors.New("another process removed it")

// makeTemporary tries again if a sweep comes between the making and the lock.
func makeTemporary(dir, prefix string, create func(name string) (*os.File, error)) (*os.File, error) {
	for range 100 {
		f, err := create(temporaryName(dir, prefix))
		if errors.Is(err, errSwept) {
			continue
		} else if err != nil {
			return nil, err
		}
		if lockTemporary(f) && Exists(f.Name()) {
			return f, nil
		}
		_, _ = f.Close(), os.Remove(f.Name())
	}
	return nil, fmt.Errorf("cannot keep a temporary file in %s: %w", dir, errSwept)
}

// lockTemporary is false if a sweep has locked f. On a file system without locks, nothing is swept.
func lockTemporary(f *os.File) bool {
	return !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func sweep(dir string) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(-1)
	for _, name := range names {
		if !temporary.MatchString(name) {
			continue
		}
		// A box may have put a link or a pipe under such a name.
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		// Shared, since NFS gives no other lock to a reader.
		if syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(f.Name())
		}
		_ = f.Close()
	}
}
