package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
)

// place moves a complete stage to its target. It refuses before it changes anything.
func (s *stage) place(overwrite bool, result *Result) error {
	if hasGitFiles(s.top.has) {
		return fault.Invalid("the source is git's own folder, whose files git would run on the host; make a file of its commits with 'git bundle create', and copy that")
	}
	if err := s.dropGitFolders(s.top, result); err != nil {
		return err
	}
	name := filepath.Base(s.target)
	if s.parent.Name() == s.target {
		name = "."
	}

	var replaced []string
	err := merge(s.parent, name, s.top, func(_ *os.Root, _ string, e *entry, exists bool) error {
		// The user chose the source's own name, and the box all others.
		if exists && e != s.top {
			replaced = append(replaced, e.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(replaced) > 0 && !overwrite {
		return fault.Of(fault.ErrConflict, "the copy would replace %s in %s, so nothing was copied; copy to a new folder, or pass %s",
			text.Some(replaced), s.target, fault.Field("CopyOptions.Overwrite"))
	}

	var moved []*entry
	err = merge(s.parent, name, s.top, func(folder *os.Root, base string, e *entry, _ bool) error {
		moved = append(moved, e)
		return s.move(e, folder, base)
	})
	if err != nil {
		return err
	}
	if !s.top.isFolder() {
		result.count(s.top.Header)
		return nil
	}
	copied, err := openFolder(s.parent, name)
	if err != nil {
		return err
	}
	defer func() { _ = copied.Close() }()
	return finish(copied, moved, result)
}

// dropGitFolders removes the repositories that are not named .git, which git finds all the same.
func (s *stage) dropGitFolders(folder *entry, result *Result) (err error) {
	folder.children = slices.DeleteFunc(folder.children, func(e *entry) bool {
		if !hasGitFiles(e.has) {
			err = errors.Join(err, s.dropGitFolders(e, result))
			return false
		}
		result.skip(e.Name, Git)
		err = errors.Join(err, s.root.RemoveAll(path.Join(filesEntry, e.Name)))
		return true
	})
	return err
}

// merge descends through the folders that both sides have, and calls visit
// for each other entry, which is to get the name base in folder.
func merge(folder *os.Root, base string, e *entry, visit func(folder *os.Root, base string, e *entry, exists bool) error) error {
	existing, err := folder.Lstat(base)
	onHost := filepath.Join(folder.Name(), base)
	switch {
	case err != nil && !files.Absent(err):
		return withPath(folder, err)
	case err == nil && existing.IsDir() != e.isFolder():
		return fault.Of(fault.ErrConflict, "%s cannot be replaced, since only one of the two is a folder; remove it, or copy to another path", onHost)
	case err == nil && isSpecial(existing.Mode()):
		return fault.Of(fault.ErrConflict, "%s cannot be replaced, since it is a device, pipe or socket; remove it, or copy to another path", onHost)
	case err != nil || !e.isFolder():
		if denied := unix.Access(folder.Name(), unix.W_OK); denied != nil {
			return fmt.Errorf("cannot write %s: %w", onHost, denied)
		}
		return visit(folder, base, e, err == nil)
	}

	inner, err := openFolder(folder, base)
	if err != nil {
		return withPath(folder, err)
	}
	defer func() { _ = inner.Close() }()
	if hasGitFiles(func(name string) bool { return e.has(name) || files.Exists(filepath.Join(onHost, name)) }) {
		return fault.Of(fault.ErrConflict, "git would take %s for its own folder, and run its files on the host; copy to a new folder", onHost)
	}
	for _, child := range e.children {
		if err := merge(inner, child.base(), child, visit); err != nil {
			return err
		}
	}
	return nil
}

// move renames an entry into an open folder. That replaces a link, and never writes through it.
func (s *stage) move(e *entry, folder *os.Root, base string) error {
	staged := path.Join(filesEntry, e.Name)
	from, err := s.root.Open(path.Dir(staged))
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := folder.Open(".")
	if err != nil {
		return withPath(folder, err)
	}
	defer func() { _ = to.Close() }()
	if err := unix.Renameat(int(from.Fd()), path.Base(staged), int(to.Fd()), base); err != nil {
		return fmt.Errorf("cannot write %s: %w", filepath.Join(folder.Name(), base), err)
	}
	return nil
}

// finish counts entries that are in place, and gives folders their modes and times. It removes
// a symlink that leaves the copy by way of one that the host had there.
func finish(copied *os.Root, entries []*entry, result *Result) error {
	for _, e := range entries {
		var err error
		switch {
		case e.isFolder():
			err = finish(copied, e.children, result)
			if err == nil {
				err = errors.Join(copied.Chtimes(e.Name, e.ModTime, e.ModTime), copied.Chmod(e.Name, fs.FileMode(e.Mode)))
			}
		case e.Typeflag == tar.TypeSymlink && escapes(copied, e.Name):
			result.skip(e.Name, Link)
			err = copied.Remove(e.Name)
		default:
			result.count(e.Header)
		}
		if err != nil {
			return withPath(copied, err)
		}
	}
	return nil
}

// escapes is also true where the symlink cannot be followed to its end.
func escapes(copied *os.Root, link string) bool {
	_, err := copied.Stat(link)
	return err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
