package container

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"boxbuild/internal/box/fault"
	"boxbuild/internal/files"
)

// sharedDir, among the records, holds what boxbuild itself mounts.
const sharedDir = "mounts-v1"

// share returns a file that holds content and that the engine can mount for any
// uid. It lies with the records because Docker Desktop shares the home folder
// and not /etc, and because a sandbox needs it again at each start.
func (e *Engine) share(content []byte) (string, error) {
	dir := filepath.Join(e.StateDir, sharedDir)
	file := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256(content)))
	if info, err := os.Stat(file); err == nil && info.Size() == int64(len(content)) {
		return file, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fault.Records(err)
	}
	temp, err := files.Create(file, 0o444)
	if err != nil {
		return "", fault.Records(err)
	}
	defer func() { _ = temp.Cleanup() }()
	if _, err := temp.Write(content); err != nil {
		return "", fault.Records(err)
	}
	// A rename would take the file from under a run that has just mounted it.
	if err := os.Link(temp.Name(), file); err != nil {
		if info, statErr := os.Stat(file); statErr != nil || info.Size() != int64(len(content)) {
			return file, fault.Records(temp.CloseAtomicallyReplace())
		}
	}
	return file, nil
}

// shareEmptied returns a folder like dir, in which every file is empty, and the
// files' relative paths. Git in the box would take a missing file for a deleted one.
func (e *Engine) shareEmptied(dir string) (emptied string, names []string, err error) {
	links := map[string]string{}
	err = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			// What cannot be listed is hidden all the same.
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case len(names)+len(links) > maxHidden:
			return tooManyHidden(dir)
		case entry.Type() == fs.ModeSymlink:
			links[file[len(dir):]], err = os.Readlink(file)
			return err
		case entry.Type().IsRegular() && entry.Name() != ".git":
			names = append(names, file[len(dir):])
		}
		return nil
	})
	emptied = filepath.Join(e.StateDir, sharedDir, fmt.Sprintf("folder-%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", names, links))))
	if _, missing := os.Stat(emptied); err != nil || missing == nil {
		return emptied, names, err
	}
	return emptied, names, fault.Records(makeEmptied(emptied, names, links))
}

// makeEmptied makes a folder whole or not at all. Its modes admit any uid.
func makeEmptied(dir string, names []string, links map[string]string) error {
	draft := dir + "." + rand.Text()
	defer func() { _ = os.RemoveAll(draft) }()
	err := os.MkdirAll(draft, 0o700)
	for _, name := range names {
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(draft+name), 0o700), os.WriteFile(draft+name, nil, 0o600), os.Chmod(draft+name, 0o444))
	}
	for name, target := range links {
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(draft+name), 0o700), os.Symlink(target, draft+name))
	}
	err = cmp.Or(err, filepath.WalkDir(draft, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(file, 0o755)
		}
		return err
	}))
	if err == nil {
		if err = os.Rename(draft, dir); errors.Is(err, fs.ErrExist) {
			return nil // Another run has made it.
		}
	}
	return err
}
