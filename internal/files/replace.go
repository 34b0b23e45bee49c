package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

const draftPrefix = ".boxbuild-draft-"

// Pending is a file that takes its name only on CloseAtomicallyReplace. Defer
// its Cleanup.
type Pending struct {
	*os.File
	path string
	// draft is its temporary path, and "" while it has none.
	draft string
}

// swept has the folders that this process has written to. Reading one for each
// file would make many writes quadratic.
var swept sync.Map

// Create begins to replace the file at path, whose folder must exist. Until the end the new
// file has no name, so a kill leaves nothing. Where the system cannot do that, it lies
// beside path under a name that starts with a dot, and the next process that writes to
// the folder removes it.
func Create(path string, mode fs.FileMode) (*Pending, error) {
	if isDevice(path) {
		return nil, &fs.PathError{Op: "replace", Path: path, Err: errors.New("it is a device; name a file")}
	}
	return create(path, mode, openUnnamed)
}

// isDevice is true of such paths as /dev/null and /dev/stdout, which root could replace for the whole machine.
func isDevice(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	dir := filepath.Dir(path)
	return info.Mode()&fs.ModeDevice != 0 || info.Mode()&fs.ModeSymlink != 0 && (dir == "/dev" || dir == "/dev/fd")
}

func create(path string, mode fs.FileMode, unnamed func(dir, label string) (*os.File, error)) (p *Pending, err error) {
	dir := filepath.Dir(path)
	if _, done := swept.LoadOrStore(dir, true); !done {
		sweep(dir)
	}
	p = &Pending{path: path}
	if p.File, err = unnamed(dir, path); err == nil {
		lockTemporary(p.File)
	} else {
		p.File, err = makeTemporary(dir, draftPrefix, func(name string) (*os.File, error) {
			return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		})
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			failed.Path = path // The draft's name means nothing to a user.
		}
		if err != nil {
			return nil, err
		}
		p.draft = p.Name()
	}
	if err := p.Chmod(mode); err != nil {
		_ = p.Cleanup()
		return nil, err
	}
	return p, nil
}

// Link gives the file its name, unless another file has that.
func (p *Pending) Link() error {
	if p.draft != "" {
		return os.Link(p.draft, p.path)
	}
	return linkUnnamed(p.File, p.path)
}

// CloseAtomicallyReplace gives the file its name, once it is on the disk.
func (p *Pending) CloseAtomicallyReplace() error {
	if err := p.Sync(); err != nil {
		return err
	}
	if p.draft == "" {
		if p.Link() == nil {
			return p.Close()
		}
		// Only a rename replaces a file, and it needs a name to start from.
		draft := temporaryName(filepath.Dir(p.path), draftPrefix)
		if err := linkUnnamed(p.File, draft); err != nil {
			return err
		}
		p.draft = draft
	}
	if err := os.Rename(p.draft, p.path); err != nil {
		return err
	}
	p.draft = ""
	return p.Close()
}

// Cleanup drops a file that has not taken its name.
func (p *Pending) Cleanup() (err error) {
	if p.draft != "" {
		err, p.draft = os.Remove(p.draft), ""
	}
	if closeErr := p.Close(); !errors.Is(closeErr, fs.ErrClosed) {
		return cmp.Or(err, closeErr)
	}
	return err
}

// Write replaces the file at path completely or not at all, also when the process is killed.
// A device is written to instead.
func Write(path string, data []byte, mode fs.FileMode) error {
	if isDevice(path) {
		return os.WriteFile(path, data, mode)
	}
	p, err := Create(path, mode)
	if err != nil {
		return err
	}
	defer func() { _ = p.Cleanup() }()
	if _, err := p.Write(data); err != nil {
		return err
	}
	return p.CloseAtomicallyReplace()
}
