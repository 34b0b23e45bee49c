package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/files"
)

// A stage is the temporary folder on the host into which a copy from the box is unpacked.
type stage struct {
	// target is the real path that the copy will have.
	target string
	// parent holds the stage. It is target if that is a folder, and else the folder above it.
	parent *os.Root
	// root holds the copy, under the name filesEntry.
	root   *os.Root
	remove func()

	// folders has those that were unpacked, and top the source itself.
	folders map[string]*entry
	top     *entry
	// open is the folder of the last entry, which the next is likely to share.
	open     *os.Root
	openName string
	buffer   []byte
}

// An entry is a file, folder or symlink in the stage.
type entry struct {
	*tar.Header
	children []*entry
}

func (e *entry) isFolder() bool { return e.Typeflag == tar.TypeDir }
func (e *entry) base() string   { return path.Base(e.Name) }

func (e *entry) has(name string) bool {
	return slices.ContainsFunc(e.children, func(child *entry) bool { return strings.EqualFold(child.base(), name) })
}

func newStage(target string) (*stage, error) {
	folder := target
	if !isFolder(folder) {
		folder = filepath.Dir(target)
	}
	dir, removeDir, err := files.TempDir(folder, ".boxbuild-cp-")
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", folder, err)
	}
	s := &stage{target: target, folders: map[string]*entry{}, buffer: make([]byte, bufferSize)}
	s.remove = func() {
		for _, root := range []*os.Root{s.open, s.root, s.parent} {
			if root != nil {
				_ = root.Close()
			}
		}
		_ = removeDir() // The next copy to this folder removes what stays.
	}
	if s.parent, err = os.OpenRoot(folder); err == nil {
		s.root, err = openFolder(s.parent, filepath.Base(dir))
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

// add unpacks an entry that readEntries has checked, unless the host must not get it.
func (s *stage) add(h *tar.Header, content io.Reader, result *Result) error {
	e := &entry{Header: h}
	switch parent := s.folders[path.Dir(h.Name)]; {
	case h.Name == ".":
		s.top = e
	case parent == nil: // It is in a folder that was skipped.
		return nil
	case isGitName(e.base()):
		result.skip(h.Name, Git)
		return nil
	case h.Typeflag == tar.TypeSymlink && !staysInside(h.Name, h.Linkname):
		result.skip(h.Name, Link)
		return nil
	default:
		parent.children = append(parent.children, e)
	}
	if e.isFolder() {
		s.folders[h.Name] = e
	}
	if err := s.create(h, content); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			return fmt.Errorf("cannot write %s: %w", filepath.Join(s.target, h.Name), failed.Err)
		}
		return err
	}
	return nil
}

// staysInside reports whether a symlink leads to a path of the copy that is not git's. It
// admits ".." only at the start, since after another symlink that could lead anywhere.
func staysInside(name, target string) bool {
	if target == "" || path.IsAbs(target) {
		return false
	}
	depth, descended := strings.Count(name, "/"), false
	for part := range strings.SplitSeq(target, "/") {
		switch {
		case part == "" || part == ".":
		case isGitName(part), part == ".." && (descended || depth == 0):
			return false
		case part == "..":
			depth--
		default:
			descended = true
		}
	}
	return true
}

// create never opens a name that exists, as one may on a disk that ignores case.
// A folder gets its mode and time once it is in place.
func (s *stage) create(h *tar.Header, content io.Reader) error {
	staged := path.Join(filesEntry, h.Name)
	folder, err := s.folderOf(staged)
	if err != nil {
		return err
	}
	base := path.Base(staged)
	switch h.Typeflag {
	case tar.TypeDir:
		return folder.Mkdir(base, 0o700)
	case tar.TypeSymlink:
		return folder.Symlink(h.Linkname, base)
	}
	file, err := folder.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides the file's ReadFrom, which would not use the buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, s.buffer)
	if err := errors.Join(err, file.Chmod(fs.FileMode(h.Mode)), file.Close()); err != nil {
		return err
	}
	return folder.Chtimes(base, h.ModTime, h.ModTime)
}

func (s *stage) folderOf(staged string) (*os.Root, error) {
	if name := path.Dir(staged); name != s.openName {
		folder, err := s.root.OpenRoot(name)
		if err != nil {
			return nil, err
		}
		if s.open != nil {
			_ = s.open.Close()
		}
		s.open, s.openName = folder, name
	}
	return s.open, nil
}
