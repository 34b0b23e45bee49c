package gitguard

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/mounts"
	"boxbuild/internal/files"
)

// repositoriesPath holds the git folder of each workspace that is a linked worktree or a submodule.
const repositoriesPath = "/mnt/boxbuild/repositories"

// sharedGitDirs returns the git folders that the box needs besides its folders,
// because one of those is a linked worktree or a submodule.
func sharedGitDirs(given mounts.Folders, opts Options) mounts.Folders {
	var shared mounts.Folders
	for _, f := range given {
		common := commonDirOf(f.Source)
		// Only the guard's commondir file makes git ignore a submodule's core.worktree, which is wrong in the box.
		if common == "" && !opts.Writable {
			common = submoduleDirOf(f.Source)
		}
		extra := mounts.Mount{Source: common, Target: path.Join(repositoriesPath, path.Base(f.Target), dotGit), Dir: true}
		// A git folder that contains the workspace would show the box the other worktrees in it.
		if common == "" || f.ReadOnly || slices.Concat(given, shared).Overlap(mounts.Folders{extra}) {
			continue
		}
		if opts.Mounted == nil || slices.Contains(opts.Mounted, extra) {
			shared = append(shared, extra)
		}
	}
	return shared
}

// Shared returns the git folders that a guard's mounts add to those that a box was given.
func Shared(binds []mounts.Mount) (shared mounts.Folders) {
	for _, m := range binds {
		if path.Dir(path.Dir(m.Target)) == repositoriesPath {
			shared = append(shared, mounts.Mount{Source: m.Source, Target: m.Target})
		}
	}
	return shared
}

// commonDirOf returns the git folder of which dir is a linked worktree, or "".
// A box could have written dir's ".git", so the repository must name dir too.
func commonDirOf(dir string) string {
	gitDir := pointedTo(dir)
	if gitDir == "" {
		return ""
	}
	common := filepath.Dir(filepath.Dir(gitDir))
	back, _ := readPointer(filepath.Join(gitDir, "gitdir"))
	if filepath.Base(filepath.Dir(gitDir)) != "worktrees" || resolve(gitDir, back) != filepath.Join(dir, dotGit) || !hasObjects(common) {
		return ""
	}
	return common
}

// submoduleDirOf is [commonDirOf] for a submodule, whose own configuration must name dir.
func submoduleDirOf(dir string) string {
	gitDir := pointedTo(dir)
	if !strings.Contains(gitDir, "/modules/") || !hasObjects(gitDir) {
		return ""
	}
	data, _ := readPlain(filepath.Join(gitDir, "config"))
	c, _ := parseConfig(data)
	if back := c.get("core.worktree"); back == "" || resolve(gitDir, back) != dir || c.get("extensions.refstorage") == "reftable" {
		return ""
	}
	return gitDir
}

// pointedTo returns the git folder that dir's ".git" file names, or "".
func pointedTo(dir string) string {
	pointer, _ := readPointer(filepath.Join(dir, dotGit))
	if pointer, ok := strings.CutPrefix(pointer, "gitdir: "); ok {
		return resolve(dir, pointer)
	}
	return ""
}

func hasObjects(gitDir string) bool {
	return files.Exists(filepath.Join(gitDir, "HEAD")) && isDir(filepath.Join(gitDir, "objects"))
}

// pointerInBox returns what the box must read in place of a pointer from the
// folder base, or "" if the pointer leads to the same place there.
func pointerInBox(all mounts.Folders, base, pointer string) string {
	target := resolve(base, pointer)
	if !all.Contain(base) || !all.Contain(target) || !filepath.IsAbs(pointer) && path.Join(all.InBox(base), pointer) == all.InBox(target) {
		return ""
	}
	return all.InBox(target)
}

// adoptWorktrees rewrites the two pointers of each worktree that the box added
// in its folders. They hold the box's paths, so the host's git would fail there,
// and prune it. It reports whether there was one.
func (s *survey) adoptWorktrees() (adopted bool) {
	for gitDir := range s.gitDirs {
		back := filepath.Join(gitDir, "gitdir")
		pointer, _ := readInside(s.folders, back)
		entry, ok := s.folders.OnHost(path.Clean(strings.TrimSpace(string(pointer))))
		if !ok || filepath.Base(entry) != dotGit || s.folders.InBox(entry) == entry {
			continue
		}
		if forth, _ := readInside(s.folders, entry); string(forth) != "gitdir: "+s.folders.InBox(gitDir)+"\n" {
			continue
		}
		// A relative path also serves a sandbox that starts again.
		relative, err := filepath.Rel(filepath.Dir(entry), gitDir)
		if err == nil && s.rewrite(entry, "gitdir: "+relative+"\n") == nil {
			adopted = true
			_ = s.rewrite(back, entry+"\n") // `git worktree repair` can do the same
		}
	}
	return adopted
}

// rewrite makes a new file, since the old one may be a hard link to any other.
func (s *survey) rewrite(file, content string) error {
	return inside(s.folders, file, func(root *os.Root, name string) error { return place(root, name, 0o644, content) })
}
