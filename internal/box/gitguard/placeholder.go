package gitguard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// placeholderContent is content that has no effect on git. A commondir must not be empty,
// and libgit2 treats a path as relative only if it begins with "./".
func placeholderContent(path string) string {
	if filepath.Base(path) == "commondir" {
		return "./\n"
	}
	return ""
}

// inside runs do on a path of the folders in such a way that no link, even
// one that is planted meanwhile, leads out of them.
func inside(all mounts.Folders, path string, do func(root *os.Root, name string) error) error {
	f, ok := all.Find(path)
	if !ok {
		return fs.ErrPermission
	}
	root, err := os.OpenRoot(f.Source)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return do(root, strings.TrimPrefix(path[len(f.Source):], "/"))
}

func readInside(all mounts.Folders, path string) (content []byte, err error) {
	err = inside(all, path, func(root *os.Root, name string) error {
		f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		info, err := f.Stat()
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxRead {
			return errUnreadable
		}
		// A link could also lead to a file that is hidden from the box, such as .env.
		if named, err := root.Lstat(name); err != nil || !os.SameFile(info, named) {
			return errUnreadable
		}
		content, err = files.ReadAll(f, maxRead)
		return err
	})
	return content, err
}

// ensureMountPoint makes sure that there is something at a path to mount on.
func (p *planner) ensureMountPoint(n need) (fs.FileInfo, error) {
	info, err := os.Lstat(n.path)
	shared := slices.ContainsFunc(p.running, func(r *record) bool { return slices.Contains(r.Placeholders, n.path) })
	if errors.Is(err, fs.ErrNotExist) {
		if err = inside(p.own.Folders, n.path, n.place); err == nil {
			shared = true
			info, err = os.Lstat(n.path)
		}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a mount point cannot be made (%w)", cause.Err)
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errors.New("it is a link or a special file")
	}
	if shared && !slices.Contains(p.own.Placeholders, n.path) {
		p.own.Placeholders = append(p.own.Placeholders, n.path)
	}
	return info, nil
}

// recreateCoverTargets recreates the missing files that a container's covers are
// mounted on. Otherwise the engine would create them, owned by root.
func (p *planner) recreateCoverTargets(covers []mounts.Mount) error {
	for _, m := range covers {
		f, ok := p.own.Folders.FindInBox(m.Target)
		if !ok {
			continue
		}
		path, names := f.Source, strings.Split(m.Target[len(f.Target)+1:], "/")
		for i, name := range names {
			path = filepath.Join(path, name)
			n := need{path: path, dir: m.Dir || i < len(names)-1}
			if info, err := p.ensureMountPoint(n); err != nil || info.IsDir() != n.dir {
				return fmt.Errorf("%s was hidden, and is now a different type of file; put it back, or destroy the sandbox and create it again", text.Clean(path))
			}
		}
	}
	return nil
}

func (n need) place(root *os.Root, name string) error {
	if n.dir {
		return place(root, name, fs.ModeDir|0o755, "")
	}
	return place(root, name, 0o644, placeholderContent(name))
}

// place makes a folder or a file. Unlike package files, it stays inside root.
func place(root *os.Root, name string, mode fs.FileMode, content string) error {
	parent, err := root.Stat(filepath.Dir(name))
	if err != nil {
		return err
	}
	if mode.IsDir() {
		err = root.Mkdir(name, mode.Perm())
	} else {
		// The host's git dies on a commondir that is still empty, so it is created atomically.
		temp := name + ".boxbuild"
		_ = root.Remove(temp)
		if err = writeNew(root, temp, mode, content); err == nil {
			err = root.Rename(temp, name)
		}
		if err != nil {
			_ = root.Remove(temp)
		}
	}
	if err != nil {
		return err
	}
	// Whoever owns the repository must be able to read it, whatever our umask
	// and user. File systems without modes or owners fail these calls, and need neither.
	owner := parent.Sys().(*syscall.Stat_t)
	_ = root.Chmod(name, mode.Perm())
	_ = root.Lchown(name, int(owner.Uid), int(owner.Gid))
	return nil
}

func writeNew(root *os.Root, name string, mode fs.FileMode, content string) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

// Placeholders returns the paths that a box's guard has created, and removes at its end.
func Placeholders(stateDir state.Store, id string) []string {
	if s, err := openStore(stateDir, id); err == nil {
		if own, err := s.load(id); err == nil {
			return own.Placeholders
		}
	}
	return nil
}

// removePlaceholders keeps those that another box still has a mount on, since removing one
// would detach that mount, and those that the user has since filled.
func removePlaceholders(own *record, all []*record) {
	for _, path := range slices.Backward(slices.Sorted(slices.Values(own.Placeholders))) {
		if slices.ContainsFunc(all, func(r *record) bool { return r.ID != own.ID && r.running && slices.Contains(r.Placeholders, path) }) {
			continue
		}
		if resolve("/", path) != path {
			continue
		}
		if content, err := readInside(own.Folders, path); isDir(path) || err == nil && string(content) == placeholderContent(path) {
			// This fails on a folder that is not empty, as it should.
			_ = inside(own.Folders, path, (*os.Root).Remove)
		}
	}
}
