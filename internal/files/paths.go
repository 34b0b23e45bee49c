package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// RealPath is the absolute path with no symlinks, as far as the path exists.
func RealPath(path string) string {
	if !filepath.IsAbs(path) {
		// Not filepath.Abs, which would take ".." against the symlinks in $PWD.
		if cwd, err := os.Getwd(); err == nil {
			path = cwd + "/" + path
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path && filepath.IsAbs(parent) {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// CurrentOr returns the [RealPath] of dir, or for "" of the current folder. If that has been
// deleted, it uses $PWD.
func CurrentOr(dir string) (string, error) {
	if _, err := os.Getwd(); err != nil && !filepath.IsAbs(dir) {
		dir = filepath.Join(os.Getenv("PWD"), dir)
		if !filepath.IsAbs(dir) {
			return "", fmt.Errorf("cannot find the current folder; go to the workspace (%w)", err)
		}
	}
	return RealPath(cmp.Or(dir, ".")), nil
}

// ExpandHome puts the home folder in place of a leading "~/". It does not clean the path, since
// ".." after a symlink has a meaning.
func ExpandHome(path string) (string, error) {
	below, inHome := strings.CutPrefix(path, "~/")
	if !inHome {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return home + "/" + below, err
}

// Within reports whether path is dir or lies under it. Both are clean and absolute.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Below is [Within], but false for dir itself.
func Below(dir, path string) bool { return path != dir && Within(dir, path) }

// Nested reports whether one of two paths is [Within] the other.
func Nested(a, b string) bool { return Within(a, b) || Within(b, a) }

// Overlap reports whether a path of one list is [Nested] with one of the other.
func Overlap(some, others []string) bool {
	return slices.ContainsFunc(some, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool { return Nested(a, b) })
	})
}

// RealFolder is [RealPath], but does not follow a symlink in the last name.
func RealFolder(path string) string {
	dir, name := filepath.Split(path)
	return filepath.Join(RealPath(dir), name)
}

// Absent reports whether an error means that a file does not exist, and not that it is inaccessible.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Exists reports whether path exists and is accessible, even as a dangling symlink.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
