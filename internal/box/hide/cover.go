package hide

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// MaxFiles limits the hidden files of a box. Each is a mount, and slows the box's git.
const MaxFiles = 500

// A Cover is mounted, read-only, on a hidden file.
type Cover struct {
	File
	// Source is an empty file, or a copy of the hidden folder in which every file is empty.
	// /dev/null would make 'git add' fail, and a missing file would look deleted.
	Source string `json:"source"`
	// Inside has the paths of a folder's files.
	Inside []string `json:"inside,omitempty"`
}

// CheckMountable refuses a path that the engine's API cannot carry.
func CheckMountable(file string) error {
	if !utf8.ValidString(file) {
		return fault.Invalid("the engine cannot cover %q, whose name is not UTF-8; rename it", file)
	}
	return nil
}

// NewCover creates the cover's source in dir, where boxes share it.
func NewCover(dir string, file File) (Cover, error) {
	if err := CheckMountable(file.Path); err != nil {
		return Cover{}, err
	}
	names, links := []string{"/empty"}, map[string]string{}
	if file.Dir {
		if names, links = contents(file.Path); len(names)+len(links) > MaxFiles {
			return Cover{}, tooMany(file.Path)
		}
	}
	c := Cover{File: file, Source: filepath.Join(dir, fmt.Sprintf("folder-%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", names, links))))}
	if _, err := os.Stat(c.Source); err != nil {
		if err := makeEmptyCopy(c.Source, names, links); err != nil {
			return Cover{}, state.Unwritable(err)
		}
	}
	if !file.Dir {
		c.Source += names[0]
		return c, nil
	}
	for _, name := range names {
		c.Inside = append(c.Inside, file.Path+name)
	}
	return c, nil
}

// Paths lists what the covers hide, each folder before its files. It fails if there are more than [MaxFiles].
func Paths(covers []Cover) (paths []string, err error) {
	for _, c := range covers {
		paths = append(append(paths, c.Path), c.Inside...)
		if len(paths) > MaxFiles {
			return nil, tooMany(c.Path)
		}
	}
	return paths, nil
}

func tooMany(last string) error {
	return fault.Invalid(`more than %d files would be hidden, counting up to %q; move them out of the mounted folder, or show them with a pattern such as "!data/**" in boxbuild.toml's hide`, MaxFiles, last)
}

// Outdated reports whether git tracks a file that a folder's cover lacks, and so would find it deleted.
func (f *Finder) Outdated(c Cover) bool {
	if !c.Dir {
		return false
	}
	names, _ := contents(c.Path)
	for _, name := range names {
		if !slices.Contains(c.Inside, c.Path+name) && f.index.Tracks(c.Path+name) {
			return true
		}
	}
	return false
}

// contents lists a folder, and stops just above MaxFiles. What cannot be listed is still hidden.
func contents(dir string) (names []string, links map[string]string) {
	links = map[string]string{}
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case len(names)+len(links) > MaxFiles:
			return fs.SkipAll
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			if target, err := os.Readlink(file); err == nil {
				links[file[len(dir):]] = target
			}
		case entry.Type().IsRegular() && entry.Name() != ".git":
			names = append(names, file[len(dir):])
		}
		return nil
	})
	return names, links
}

// makeEmptyCopy atomically creates a folder of empty files. Any uid can read it.
func makeEmptyCopy(dir string, names []string, links map[string]string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	temp, remove, err := files.TempDir(filepath.Dir(dir), ".boxbuild-cover-")
	if err != nil {
		return err
	}
	defer func() { _ = remove() }()
	for _, name := range names {
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(temp+name), 0o700), os.WriteFile(temp+name, nil, 0o600), os.Chmod(temp+name, 0o444))
	}
	for name, target := range links {
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(temp+name), 0o700), os.Symlink(target, temp+name))
	}
	err = cmp.Or(err, filepath.WalkDir(temp, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(file, 0o755)
		}
		return err
	}))
	if err == nil {
		if err = os.Rename(temp, dir); errors.Is(err, fs.ErrExist) {
			return nil // Another run has made it.
		}
	}
	return err
}
