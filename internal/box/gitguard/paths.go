package gitguard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
)

const (
	// maxRead bounds each file that is read: a thousand times a large git configuration.
	maxRead  = 8 << 20
	maxLinks = 40
)

var errUnreadable = errors.New("not a plain file of at most 8 MiB")

func realFolders(given mounts.Folders) (mounts.Folders, error) {
	var all mounts.Folders
	for _, f := range given {
		host, err := filepath.EvalSymlinks(f.Source)
		if err != nil {
			return nil, err
		}
		if !filepath.IsAbs(host) {
			return nil, fmt.Errorf("%s is not an absolute path", f.Source)
		}
		all = append(all, mounts.Mount{Source: host, Target: f.Target, ReadOnly: f.ReadOnly})
	}
	return all, nil
}

// canWriteAll reports whether a box with all can write wherever one with others can.
func canWriteAll(all, others mounts.Folders) bool {
	return !slices.ContainsFunc(others, func(f mounts.Mount) bool { return !f.ReadOnly && !all.CanWrite(f.Source) })
}

func allGone(all mounts.Folders) bool {
	return !slices.ContainsFunc(all, func(f mounts.Mount) bool { return files.Exists(f.Source) })
}

// resolve follows name from the real folder base, as the kernel would. Unlike filepath.EvalSymlinks it also
// resolves paths that do not exist yet, which are exactly what a box could create.
func resolve(base, name string) string {
	at, todo := base, strings.Split(name, "/")
	if filepath.IsAbs(name) {
		at = "/"
	}
	for links := 0; len(todo) > 0; {
		next := filepath.Join(at, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			at = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			at = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at
}

func isDir(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}

// readPlain reads a regular file. It never opens a device or blocks on a pipe.
func readPlain(p string) ([]byte, error) {
	info, err := os.Stat(p)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxRead {
		return nil, errUnreadable
	}
	if info.Size() == 0 {
		return nil, nil // which also avoids the endless files of /proc
	}
	f, err := os.OpenFile(p, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if opened, err := f.Stat(); err != nil || !opened.Mode().IsRegular() {
		return nil, errUnreadable
	}
	return files.ReadAll(f, maxRead)
}

// readPointer reads a file that holds one path, such as "commondir".
func readPointer(p string) (string, error) {
	data, err := readPlain(p)
	pointer, _, _ := strings.Cut(strings.TrimRight(string(data), "\r\n"), "\x00")
	if err == nil && len(pointer) > maxPointer {
		return "", errUnreadable
	}
	return pointer, err
}

// maxPointer is the longest path that any kernel accepts.
const maxPointer = 4096

// readNames lists at most limit entries of a folder. One that cannot be read
// counts as empty, since the walk reports it.
func readNames(dir string, limit int) (names []string, complete bool) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, true
	}
	defer func() { _ = f.Close() }()
	limit = max(limit, 0)
	names, _ = f.Readdirnames(limit + 1)
	slices.Sort(names)
	return names[:min(len(names), limit)], len(names) <= limit
}
