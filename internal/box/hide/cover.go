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

// MaxFiles bounds the hidden files of a box. Each is a mount, and work for its git.
const MaxFiles = 500

// A Cover is mounted, read-only, on a hidden file.
type Cover struct {
	File
	// Source is an empty file, or a folder like the hidden one in which every file is
	// empty. /dev/null would make 'git add' fail, and a missing file would look deleted.
	Source string `json:"source"`
	// Inside has the paths of a folder's files.
	Inside []string `json:"inside,omitempty"`
}

// NewCover keeps the cover's source in dir, where boxes share it.
func NewCover(dir string, file File) (Cover, error) {
	if !utf8.ValidString(file.Path) {
		return Cover{}, fault.Invalid("the engine cannot cover %q, whose name is not UTF-8; rename it", file.Path)
	}
	names, links := []string{"/empty"}, map[string]string{}
	if file.Dir {
		if names, links = contents(file.Path); len(names)+len(links) > MaxFiles {
			return Cover{}, tooMany(file.Path)
		}
	}
	c := Cover{File: file, Source: filepath.Join(dir, fmt.Sprintf("folder-%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", names, links))))}
	if _, err := os.Stat(c.Source); err != nil {
		if err := makeEmptied(c.Source, names, links); err != nil {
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

// Paths lists what some covers hide, a folder before its files. It fails past [MaxFiles].
func Paths(covers []Cover) (paths []string, err error) {
	for _, c := range covers {
		if paths = append(append(paths, c.Path), c.Inside...); len(paths) > MaxFiles {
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

// contents stops just past MaxFiles. What cannot be listed is hidden all the same.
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

// makeEmptied makes a folder whole or not at all. Its modes admit any uid.
func makeEmptied(dir string, names []string, links map[string]string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, remove, err := files.TempDir(filepath.Dir(dir), ".boxbuild-cover-")
	if err != nil {
		return err
	}
	defer func() { _ = remove() }()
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
