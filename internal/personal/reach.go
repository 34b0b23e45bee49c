package personal

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// CheckUnwritable refuses folders in which a box could write, create or replace the personal file at path.
// Making the file read-only would not do: git in the box could still commit a change to it.
func CheckUnwritable(path string, folders []string) error {
	if folder := passesThrough(path, folders); path != "" && folder != "" {
		return fault.Invalid("in %s a box could write your personal file, %s, which can name commands for this machine; work on a private clone, with %s, or mount another folder",
			folder, path, fault.Field("RunOptions.Clone").Is("NAME"))
	}
	return nil
}

// passesThrough returns the one of the folders in which an absolute path, or a link on its way, has a name looked up, or "".
func passesThrough(path string, folders []string) (found string) {
	var infos []os.FileInfo
	for _, folder := range folders {
		info, _ := os.Stat(folder)
		infos = append(infos, info)
	}
	files.Follow("/", path, func(dir, _ string) bool {
		// Compared as files, since macOS takes a name in either case.
		here, _ := os.Stat(dir)
		for i, info := range infos {
			if os.SameFile(here, info) {
				found = folders[i]
			}
		}
		return found == ""
	})
	return found
}

// Boxes tells which folders of the host a box has had, and may have written.
type Boxes struct {
	// State knows the workspaces of earlier runs.
	State state.Store
	// Folders are the real folders that this box mounts or clones.
	Folders []string
}

func (b Boxes) had(dir string) bool {
	return slices.Contains(b.Folders, dir) || owner.Known(b.State, dir)
}

// reach returns the folder in which a box could have changed what an absolute path names, or "".
func (b Boxes) reach(path string) (found string) {
	files.Follow("/", path, func(dir, _ string) bool {
		if b.had(dir) {
			found = dir
		}
		return found == ""
	})
	return cmp.Or(found, passesThrough(path, b.Folders))
}

// ForeignLink returns the folder in which someone else could have made a link that an absolute path follows, or "".
// A box could so ask for any file of the host, as could the author of a repository. A link that stays
// in a repository that no box has had is harmless.
func (b Boxes) ForeignLink(path string) (folder string) {
	home, _ := os.UserHomeDir()
	home, target := files.RealPath(home), files.RealPath(path)
	files.Follow("/", path, func(dir, name string) bool {
		if _, err := os.Readlink(filepath.Join(dir, name)); err != nil {
			return true
		}
		for ; folder == "" && dir != "/" && !files.Within(dir, home); dir = filepath.Dir(dir) {
			git := filepath.Join(dir, ".git")
			if b.had(dir) || files.Exists(git) && (!files.Within(dir, target) || files.Within(git, target)) {
				folder = dir
			}
		}
		return folder == ""
	})
	return folder
}
