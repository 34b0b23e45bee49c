package gitguard

import (
	"fmt"
	"path/filepath"
	"strings"

	"boxbuild/internal/files"
)

// repository is a git folder as it is reached from one work tree. The paths are real.
type repository struct {
	gitDir string
	// workTree is empty for a bare repository, or if it is not known.
	workTree string
}

type guardedRepository struct {
	repository
	// common is the folder of the configuration and hooks.
	common string
	config config
}

// enclosing surveys the repository that a folder lies in. Its git folder is
// out of reach, but its hooks or included files may not be.
func (s *survey) enclosing(root string) {
	for dir := filepath.Dir(root); dir != root; root, dir = dir, filepath.Dir(dir) {
		if files.Exists(filepath.Join(dir, dotGit)) {
			s.workTree(dir, true)
			return
		}
	}
}

// workTree surveys a folder whose ".git" is a folder, a link or a file.
func (s *survey) workTree(dir string, guard bool) {
	entry := filepath.Join(dir, dotGit)
	gitDir := resolve(dir, dotGit)
	if !isDir(gitDir) {
		pointer, err := readPointer(entry)
		if files.Absent(err) {
			return
		}
		pointer, ok := strings.CutPrefix(pointer, "gitdir: ")
		if guard {
			n := need{path: gitDir}
			if inBox := pointerInBox(s.folders, dir, pointer); ok && inBox != "" {
				n.shown = "gitdir: " + inBox + "\n"
			}
			s.protect(n)
		}
		if !ok {
			s.watchFile(entry, "it may send git to another repository")
			return
		}
		gitDir = resolve(dir, pointer)
		if s.folders.IsRoot(dir) {
			s.explainPointer(dir, gitDir)
		}
	}
	if gitDir != entry && s.folders.Contain(entry) {
		s.add(entry, item{What: "it sends git to " + gitDir, Sum: digest(gitDir)})
	}
	s.repository(repository{gitDir: gitDir, workTree: dir}, guard)
}

// explainPointer says why git cannot work in a folder whose git folder the box is not given.
func (s *survey) explainPointer(dir, gitDir string) {
	if s.folders.Contain(gitDir) {
		return
	}
	kind, fix := "has its git folder elsewhere", "use a clone of it as the workspace"
	switch common := commonDirOf(dir); {
	case common != "" && files.Within(common, dir):
		kind, fix = "lies in its git folder, which may hold other worktrees", "use a clone as the workspace, move it out with `git worktree move`"
	case filepath.Base(filepath.Dir(gitDir)) == "worktrees":
		kind, fix = "is a linked worktree", "run `git worktree repair` there if it was moved, or use the main checkout or a clone as the workspace"
	case strings.Contains(gitDir, "/modules/"):
		kind, fix = "is a submodule", "use the superproject or a clone as the workspace"
	}
	s.notef("git will not work in the box: %s %s, and the box does not see %s; %s, or commit from the host", dir, kind, gitDir, fix)
}

// looseGitDir surveys a folder with a HEAD that no ".git" points to: a bare repository,
// or the git folder of a submodule or of a worktree elsewhere.
func (s *survey) looseGitDir(dir string) {
	if _, known := s.gitDirs[dir]; known || !files.Exists(filepath.Join(dir, "HEAD")) {
		return
	}
	if !files.Exists(filepath.Join(dir, "commondir")) && (!files.Exists(filepath.Join(dir, "objects")) || !files.Exists(filepath.Join(dir, "refs"))) {
		return
	}
	// Other bare repositories are mostly test data, which a checkout must be able to change.
	guard := s.folders.IsRoot(dir)
	for parent := filepath.Dir(dir); !guard && s.folders.Contain(parent) && parent != "/"; parent = filepath.Dir(parent) {
		guard = s.gitDirs[parent]
	}
	r := repository{gitDir: dir}
	if pointer, err := readPointer(filepath.Join(dir, "gitdir")); err == nil && pointer != "" {
		r.workTree = filepath.Dir(resolve(dir, pointer))
		// A worktree that a box made under its own paths is of no use to the host.
		guard = guard && files.Exists(resolve(dir, pointer))
	}
	s.repository(r, guard)
}

func (s *survey) repository(r repository, guard bool) {
	if guarded, ok := s.seen[r]; ok && (guarded || !guard) || len(s.seen) >= maxItems {
		if !ok {
			s.incomplete(s.folders[0].Source, fmt.Sprint(maxItems, " repositories"))
		}
		return
	}
	s.seen[r] = guard
	inside := s.folders.Contain(r.gitDir) && isDir(r.gitDir)
	// A mount inside a folder that is not a repository would only be in the way.
	guard = guard && files.Exists(filepath.Join(r.gitDir, "HEAD"))
	s.gitDirs[r.gitDir] = s.gitDirs[r.gitDir] || guard

	common := s.commonDir(r.gitDir)
	s.sites = append(s.sites, site{r, resolve(common, "config")})
	own := s.readConfig(filepath.Join(common, "config"), guard, true)
	perWorkTree := own.enabled("extensions.worktreeconfig")
	own = append(own, s.readConfig(filepath.Join(r.gitDir, "config.worktree"), guard, perWorkTree)...)
	if guard && inside {
		s.guarded = append(s.guarded, guardedRepository{r, common, own})
		s.protectLayout(r, common, own)
	}
	s.hooks(filepath.Join(common, "hooks"), guard)
	s.pendingRebase(r.gitDir)

	// Hooks run in the work tree, except those that receive a push.
	bases := []string{r.gitDir}
	if moved := own.get("core.worktree"); moved != "" {
		bases = append(bases, resolve(r.gitDir, moved))
	} else if r.workTree != "" {
		bases = append(bases, r.workTree)
	}
	for i, base := range bases {
		for _, c := range []config{s.host, own} {
			s.followSettings(c, base, guard && i == len(bases)-1)
		}
	}
}

// commonDir returns the folder from which git takes the configuration and hooks.
func (s *survey) commonDir(gitDir string) string {
	file := filepath.Join(gitDir, "commondir")
	pointer, err := readPointer(file)
	if files.Absent(err) {
		return gitDir
	}
	common := resolve(gitDir, pointer)
	usual := common == gitDir || filepath.Dir(gitDir) == filepath.Join(common, "worktrees")
	if err != nil {
		s.watchFile(file, "it may give git another repository's configuration and hooks")
	} else if !usual && s.folders.Contain(file) {
		s.add(file, item{What: "it gives git the configuration and hooks of " + common, Sum: digest(common)})
	}
	return common
}

// protectLayout covers the files that tell git where the rest of a repository is.
func (s *survey) protectLayout(r repository, common string, own config) {
	// A commondir that names its own folder changes nothing, except that git
	// then ignores core.bare and core.worktree, and opens a reftable twice.
	obstacle := ""
	switch moved := own.get("core.worktree"); {
	case own.get("extensions.refstorage") == "reftable":
		obstacle = "keeps its refs in a reftable"
	case own.enabled("core.bare"):
		obstacle = "is bare"
	case moved != "" && r.workTree != "" && resolve(r.gitDir, moved) != r.workTree:
		obstacle = "sets core.worktree"
	}
	commondir := resolve(r.gitDir, "commondir")
	if obstacle != "" && !files.Exists(commondir) {
		s.notef("%s %s, so a planted commondir file is not blocked there, only reported when the box ends", r.gitDir, obstacle)
	}
	s.protect(need{path: commondir, create: obstacle == ""})

	if common != r.gitDir {
		// Where the box does not find a linked worktree, `git worktree prune` would
		// delete its index. So it is shown a path that exists.
		back := need{path: resolve(r.gitDir, "gitdir")}
		pointer, _ := readPointer(back.path)
		if !s.folders.Contain(resolve(r.gitDir, pointer)) {
			back.shown = s.folders.InBox(back.path) + "\n"
		} else if inBox := pointerInBox(s.folders, r.gitDir, pointer); inBox != "" {
			back.shown = inBox + "\n"
		}
		s.protect(back)
	}
}
