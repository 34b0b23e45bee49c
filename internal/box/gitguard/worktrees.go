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
		extra := mounts.Mount{Source: commonDirOf(f.Source), Target: path.Join(besidePath(f), dotGit), Dir: true}
		if extra.Source == "" {
			var reftable bool
			extra.Source, reftable = submoduleDirOf(f.Source)
			// The guard's commondir file makes git ignore core.worktree. Without one, that path must lead to the folder.
			if extra.Source != "" && (opts.Writable || reftable) {
				extra.Target, _ = mirrored(f, extra.Source)
			}
		}
		// A git folder that contains the workspace would show the box the other worktrees in it.
		if extra.Source == "" || f.ReadOnly || slices.Concat(given, shared).Overlap(mounts.Folders{extra}) {
			continue
		}
		if opts.Mounted == nil || slices.Contains(opts.Mounted, extra) {
			shared = append(shared, extra)
		}
	}
	return shared
}

func besidePath(f mounts.Mount) string { return path.Join(repositoriesPath, path.Base(f.Target)) }

// mirrored places a submodule's git folder and work tree in the box, each relative to the other as on the host.
func mirrored(f mounts.Mount, gitDir string) (gitDirInBox, workTreeInBox string) {
	both := mounts.Mount{Source: filepath.Dir(gitDir), Target: besidePath(f)}
	for !files.Within(both.Source, f.Source) && both.Source != "/" {
		both.Source = filepath.Dir(both.Source)
	}
	return both.InBox(gitDir), both.InBox(f.Source)
}

// addMirrors gives each git folder that is [mirrored] a link in the place of its work tree.
func (v *view) addMirrors() {
	for _, f := range v.folders {
		for _, extra := range v.folders {
			if gitDir, workTree := mirrored(f, extra.Source); extra.Target == gitDir && gitDir != path.Join(besidePath(f), dotGit) {
				inView := mounts.Mount{Source: besidePath(f), Target: path.Join("mirrors", path.Base(f.Target))}
				// The file only makes the mount point.
				v.links[inView.InBox(workTree)], v.content[inView.InBox(gitDir)+"/HEAD"] = f.Target, ""
				v.mounted[inView.Source] = inView.Target
			}
		}
	}
}

// Shared returns the git folders that a guard's mounts add to those that a box was given.
func Shared(binds []mounts.Mount) (shared mounts.Folders) {
	for _, m := range binds {
		if _, inner := shared.FindInBox(m.Target); !inner && files.Within(repositoriesPath, m.Target) {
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
func submoduleDirOf(dir string) (gitDir string, reftable bool) {
	gitDir = pointedTo(dir)
	if !strings.Contains(gitDir, "/modules/") || !hasObjects(gitDir) {
		return "", false
	}
	data, _ := readPlain(filepath.Join(gitDir, "config"))
	c, _ := parseConfig(data)
	if back := c.get("core.worktree"); back == "" || resolve(gitDir, back) != dir {
		return "", false
	}
	return gitDir, c.get("extensions.refstorage") == "reftable"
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
