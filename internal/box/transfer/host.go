package transfer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// onHost returns the real path for one that the user gave. Its last name is followed
// only if follow is set. A symlink that the box could have made must stay in its folder.
func (b Box) onHost(name string, follow bool) (string, error) {
	if name == "" {
		return "", fault.Invalid("the path on the host is empty; write . for the current folder")
	}
	followed, last := filepath.Clean(name), ""
	if !filepath.IsAbs(followed) {
		followed = filepath.Join(files.RealPath("."), followed)
	}
	if !follow {
		followed, last = filepath.Dir(followed), filepath.Base(followed)
	}
	for step := followed; step != filepath.Dir(step); step = filepath.Dir(step) {
		link, target := files.RealFolder(step), files.RealPath(step)
		for _, folder := range b.Mounted {
			if files.Below(folder, link) && (!files.Within(folder, target) || link != target && inGitFolder(target)) {
				return "", fault.Invalid("%s is a symlink to %s, which the sandbox could have made; if you mean that path, name it", step, target)
			}
		}
	}
	return filepath.Join(files.RealPath(followed), last), nil
}

// openFolder opens a folder in parent, and not a symlink that a running box swaps in for it.
func openFolder(parent *os.Root, name string) (*os.Root, error) {
	want, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if got, err := folder.Stat("."); err != nil || !os.SameFile(want, got) {
		_ = folder.Close()
		return nil, errReplaced(parent, name)
	}
	return folder, nil
}

func errReplaced(parent *os.Root, name string) error {
	return fmt.Errorf("%s was replaced during the copy; try again", filepath.Join(parent.Name(), name))
}

// isGitName also knows the spellings that a Mac's file systems take for .git.
func isGitName(name string) bool {
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	return strings.EqualFold(visible, ".git")
}

// hasGitFiles reports whether git takes a folder for a repository, whatever its name.
func hasGitFiles(has func(name string) bool) bool {
	return has("HEAD") && (has("objects") || has("commondir"))
}

// inGitFolder reports whether a real path is a git folder, or lies in one.
func inGitFolder(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if isGitName(filepath.Base(path)) || hasGitFiles(func(name string) bool { return files.Exists(filepath.Join(path, name)) }) {
			return true
		}
	}
	return false
}

// withPath completes the path in an error of an os.Root, which has only a name.
func withPath(dir *os.Root, err error) error {
	if failed, ok := err.(*fs.PathError); ok && !filepath.IsAbs(failed.Path) { //nolint:errorlint // A wrapped one is complete.
		return fmt.Errorf("%s: %w", filepath.Join(dir.Name(), failed.Path), failed.Err)
	}
	return err
}
