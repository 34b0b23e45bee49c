package container

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"unicode/utf8"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// protect makes the spec's read-only paths so, where they lie in m.
func (b *Blueprint) protect(m Mount) error {
	for _, given := range b.Spec.ReadOnly {
		if link := linkOnTheWay(m.Source, given); link != "" {
			b.Warnings = append(b.Warnings, fmt.Sprintf("%s is a symlink, which the box can replace; only what it leads to now is read-only", link))
		}
		file := files.RealPath(given)
		if _, err := os.Stat(file); given != "" && err == nil && files.Within(m.Source, file) {
			if err := b.pin(m, file); err != nil {
				return err
			}
		}
	}
	return nil
}

// linkOnTheWay returns a symlink inside root that file is named through, or "".
func linkOnTheWay(root, file string) string {
	for ; file != filepath.Dir(file); file = filepath.Dir(file) {
		if _, err := os.Readlink(file); err == nil && files.Within(root, files.RealPath(filepath.Dir(file))) {
			return file
		}
	}
	return ""
}

func (b *Blueprint) pin(m Mount, file string) error {
	if !utf8.ValidString(file) {
		return fault.Invalid("the engine cannot cover %q, whose name is not UTF-8; rename it", file)
	}
	b.pinFolders(m, file)
	b.bind(file, m.inBox(file), true)
	return nil
}

// pinFolders mounts each folder on the way to a file on itself, since a mount point cannot
// be renamed. Otherwise the box could move one aside, and leave a file of its own there.
func (b *Blueprint) pinFolders(m Mount, file string) {
	for dir := filepath.Dir(file); len(dir) > len(m.Source); dir = filepath.Dir(dir) {
		b.bind(dir, m.inBox(dir), false)
	}
}

func (m Mount) inBox(file string) string { return path.Join(m.Target, file[len(m.Source):]) }
