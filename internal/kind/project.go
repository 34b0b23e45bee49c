package kind

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

// LeftOut lists files that tools create in a working copy. They differ between
// checkouts, and .env holds secrets that must not reach a layer.
var LeftOut = []string{".git", ".env", ".DS_Store", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}

// OpenProject opens a project's folder so that no path leads out of it. The default is the current one.
func OpenProject(dir string) (*os.Root, error) { return os.OpenRoot(cmp.Or(dir, ".")) }

// CheckPath refuses what cannot be a path in the project on every machine.
func CheckPath(name string) error {
	switch {
	case strings.Contains(name, `\`):
		return fmt.Errorf("%.200q has a backslash; write it with forward slashes", name)
	case !fs.ValidPath(path.Clean(name)) || strings.HasPrefix(name, "~"):
		return fmt.Errorf("%.200q leads out of the project, where a teammate would not have it; copy it into the project", name)
	}
	return nil
}

// Portable undoes what git's autocrlf or an editor on Windows does to a text file.
func Portable(data []byte) []byte {
	// This is git's test for a text file.
	control := 0
	for i, b := range data {
		switch {
		case b == 0, b == '\r' && (i+1 == len(data) || data[i+1] != '\n'):
			return data
		case b == 0x7f, b < ' ' && strings.IndexByte("\r\n\b\t\x1b\f", b) < 0:
			control++
		}
	}
	text := bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if control > (len(text)-control-bytes.Count(text, []byte("\n")))/128 {
		return data
	}
	return text
}

// IsProgram judges a file by its content, since not every checkout keeps modes.
func IsProgram(data []byte) bool {
	return bytes.HasPrefix(data, []byte("#!")) || bytes.HasPrefix(data, []byte("\x7fELF"))
}

// Err is the error for a build whose project no longer holds what was locked.
func (all Problems) Err() error {
	if len(all) == 0 {
		return nil
	}
	return fmt.Errorf("%s has changed since it was locked (wanted %s, found %s): run `boxbuild pins update`", all[0].Pin, all[0].Wanted, all[0].Found)
}
