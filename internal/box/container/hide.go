package container

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/fault"
	"boxbuild/internal/box/gitguard"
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
			if err := b.pin(m, file, file); err != nil {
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

// pin mounts source, read-only, where the box would see file. Each folder on the
// way is mounted on itself, since a mount point cannot be renamed. Otherwise the
// box could move one aside, and leave a file of its own for the next run to read.
func (b *Blueprint) pin(m Mount, file, source string) error {
	if !utf8.ValidString(file) {
		return fault.Invalid("the engine cannot cover %q, whose name is not UTF-8; rename it", file)
	}
	for dir := filepath.Dir(file); len(dir) > len(m.Source); dir = filepath.Dir(dir) {
		b.bind(dir, m.inBox(dir), false)
	}
	b.bind(source, m.inBox(file), true)
	return nil
}

func (m Mount) inBox(file string) string { return path.Join(m.Target, file[len(m.Source):]) }

// Hidden returns what a spec names or matches for hiding in a folder. For a symlink that
// is what it leads to, which the box cannot see anyway if it is outside the folder.
func (e *Engine) Hidden(spec Spec, folder string) ([]string, error) {
	found, err := gitguard.Matches(e.StateDir, folder, spec.Hide)
	if err != nil {
		return nil, fault.Invalid("cannot tell what to hide in %s: %w", folder, err)
	}
	for _, file := range spec.Hidden {
		// A folder named .env is somebody's venv.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			found = append(found, file)
		}
	}
	for i, file := range found {
		found[i] = files.RealPath(file)
	}
	slices.Sort(found) // A folder comes before what is in it.
	return found, nil
}

func (e *Engine) hideAll(b *Blueprint, m Mount) error {
	found, err := e.Hidden(b.Spec, m.Source)
	if err != nil {
		return err
	}
	for _, file := range found {
		if info, err := os.Stat(file); err == nil && files.Within(m.Source, file) && file != m.Source && !b.hides(m.inBox(file)) && !b.isPrivate(m.inBox(file)) {
			if err := e.hide(b, m, file, info.IsDir()); err != nil {
				return err
			}
		}
	}
	return nil
}

// hide covers a file with an empty one. /dev/null would do, but 'git add' fails
// on a device.
func (e *Engine) hide(b *Blueprint, m Mount, file string, isDir bool) (err error) {
	var cover string
	var inside []string
	if isDir {
		cover, inside, err = e.shareEmptied(file)
	} else {
		cover, err = e.share(nil)
	}
	if err != nil {
		return err
	}
	target := m.inBox(file)
	b.Host.Mounts = slices.DeleteFunc(b.Host.Mounts, func(m mount.Mount) bool { return files.Within(target, m.Target) })
	if err := b.pin(m, file, cover); err != nil {
		return err
	}
	b.Hidden = append(b.Hidden, target)
	for _, name := range inside {
		b.Hidden = append(b.Hidden, target+name)
	}
	if len(b.Hidden) > maxHidden {
		return tooManyHidden(file)
	}
	return nil
}

func (b *Blueprint) hides(target string) bool {
	return slices.ContainsFunc(b.Hidden, func(hidden string) bool { return files.Within(hidden, target) })
}

func tooManyHidden(last string) error {
	return fault.Invalid("more than %d files would be hidden, counting up to %q; narrow the patterns, or move those files out of the mounted folder", maxHidden, last)
}
