package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/project/root"
)

// placeholders keep an empty folder in git.
var placeholders = []string{".gitkeep", ".keep", ".gitignore"}

// Find returns the real path of the folder that a run mounts.
func Find(dir string) (string, error) {
	if dir != "" {
		return Resolve(dir)
	}
	// A box that had the folder above could plant a file there, to be given that folder again.
	if project, _ := root.Find("."); project.Approved || project.Dir == files.RealPath(".") {
		return Resolve(project.Dir)
	}
	if hasWorkspaceFolder() {
		return Resolve("workspace")
	}
	return Resolve(".")
}

// hasWorkspaceFolder reports whether ./workspace is there for the box, and is no part of the repository.
func hasWorkspaceFolder() bool {
	// A symlink does not count: a box could plant one, to be given its target next time.
	if info, err := os.Lstat("workspace"); err != nil || !info.IsDir() {
		return false
	}
	for name := range new(gitindex.Cache).Below(files.RealPath("workspace")) {
		if !slices.Contains(placeholders, name) {
			return false
		}
	}
	return true
}

// Resolve returns the real path of a folder that is fit to be mounted.
func Resolve(dir string) (string, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fault.Invalid("the folder %s does not exist; make it, or name another", dir)
	case err != nil:
		return "", fault.Invalid("cannot mount %s: %w", dir, err)
	case !info.IsDir():
		return "", fault.Invalid("%s is not a folder; name the folder that holds it", dir)
	}
	resolved := files.RealPath(dir)
	if !utf8.ValidString(resolved) {
		return "", fault.Invalid("the engine cannot mount %q, whose name is not UTF-8; rename it", resolved)
	}
	const fix = "go to a project's folder, or name one"
	if resolved == "/" {
		return "", fault.Invalid("refusing to mount /, which is the whole host; %s", fix)
	}
	if home, err := os.UserHomeDir(); err == nil {
		// Compared as files, since macOS takes a name in either case.
		for above := files.RealPath(home); above != "/" && filepath.IsAbs(above); above = filepath.Dir(above) {
			if other, err := os.Stat(above); err == nil && os.SameFile(info, other) {
				return "", fault.Invalid("refusing to mount %s, which would give the box your home folder and its keys; %s", resolved, fix)
			}
		}
	}
	return resolved, nil
}

// CurrentFolderIn returns the current folder relative to a workspace, or "" if it is not below that.
func CurrentFolderIn(workspace string) string {
	if here := files.RealPath("."); files.Below(workspace, here) {
		return here[len(workspace)+1:]
	}
	return ""
}
