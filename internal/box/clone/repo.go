package clone

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// Repo is a repository of the host.
type Repo struct {
	// Dir is the real path of the top of its work tree.
	Dir string
	git string
	// scratch is set in a preview or a quarantine. New objects are written there, not to the folder objects.
	scratch *scratch
	objects string
}

// Open returns the repository that holds dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	r := &Repo{Dir: dir, git: hostenv.FindGit(dir)}
	if r.git == "" {
		return nil, fault.Invalid("a private clone needs git on this machine; install it")
	}
	s := r.session(ctx)
	// The ids of any old keepers come before the path, and have no slash.
	oldKeepers, top, _ := strings.Cut(s.run("rev-parse", "--glob="+oldKeeperPrefix+"*", "--show-toplevel"), "/")
	if gitErr, failed := errors.AsType[*gitError](s.err); failed && strings.Contains(gitErr.stderr, "safe.directory") {
		return nil, fault.Invalid("git does not trust the repository at %s, which another user owns; work as that user, or do as git says (%w)", dir, s.err)
	} else if failed {
		return nil, fault.Invalid("a private clone needs a git repository, and git cannot use %s as one; go to the project's folder, or run 'git init' and commit (%w)", dir, s.err)
	} else if s.err != nil {
		return nil, s.err
	}
	// Search again, skipping any git that a box could have put anywhere in the repository.
	r.Dir = files.RealPath("/" + top)
	if r.Dir != dir {
		r.git = hostenv.FindGit(r.Dir)
	}
	if oldKeepers != "" {
		r.renameOldKeepers(ctx)
	}
	return r, nil
}

// keeperRef names the ref that keeps git from pruning a clone's initial state and its applied work.
// It has uncommitted changes, and git never pushes a ref that lies directly in refs/, as with refs/stash.
func keeperRef(id string) string { return "refs/boxbuild-clone-" + id }

const oldKeeperPrefix = "refs/boxbuild/"

// renameOldKeepers moves the refs that an earlier release left where 'git push --mirror' sends them.
// A failure is left for the next command: the repository may be read-only, or another process may be doing this.
func (r *Repo) renameOldKeepers(ctx context.Context) {
	for line := range strings.Lines(r.session(ctx).run("for-each-ref", "--format=%(objectname) %(refname)", oldKeeperPrefix)) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if id := strings.TrimPrefix(ref, oldKeeperPrefix); !strings.Contains(id, "/") {
			r.session(ctx).runWithInput(lines([]string{"create " + keeperRef(id) + " " + commit, "delete " + ref + " " + commit}), "update-ref", "--no-deref", "--stdin")
		}
	}
}

// Knows reports whether the clone with this id was made from this repository, wherever that was then.
func (r *Repo) Knows(ctx context.Context, id string) bool {
	_, yes := r.session(ctx).try("rev-parse", "--quiet", "--verify", keeperRef(id))
	return yes
}

// Forget lets git prune what only the clone with this id needed.
func (r *Repo) Forget(ctx context.Context, id string) error {
	s := r.session(ctx)
	s.runToCompletion("update-ref", "-d", keeperRef(id))
	return s.err
}

// onBranches returns those of the ids that name a commit on one of the repository's branches.
func (s *session) onBranches(ids ...string) map[string]bool {
	on := map[string]bool{}
	for id, kind := range s.typesOf(ids...) {
		if kind == "commit" {
			on[id] = true
		}
	}
	if len(on) == 0 {
		return nil
	}
	for id := range strings.FieldsSeq(s.runWithInput(lines(slices.Collect(maps.Keys(on))), "rev-list", "--stdin", "--not", "--branches")) {
		delete(on, id)
	}
	if s.err != nil {
		return nil
	}
	return on
}

func (s *session) onABranch(id string) bool { return s.onBranches(id)[id] }

// reaches reports whether the repository has a commit, and one of the tips contains it. An empty tip is skipped.
func (s *session) reaches(commit string, tips ...string) bool {
	return s.commitOf(commit) != "" && s.runWithInput(revisionsWithout(commit, tips), "rev-list", "--max-count=1", "--stdin") == ""
}

// revisionsWithout is rev-list's input for what a commit has and some tips lack. An empty tip is skipped.
func revisionsWithout(commit string, tips []string) string {
	revisions := []string{commit}
	for _, tip := range tips {
		if tip != "" {
			revisions = append(revisions, "^"+tip)
		}
	}
	return lines(revisions)
}

// reflog returns the commits that a branch is and has been at, the latest first.
func (s *session) reflog(branch string) []string {
	head := s.commitOf("refs/heads/" + branch)
	if head == "" {
		return nil
	}
	return append([]string{head}, strings.Fields(s.run("rev-list", "--walk-reflogs", "refs/heads/"+branch, "--"))...)
}

// path is where git keeps one of its files, which differs in a linked work tree.
func (s *session) path(name string) string {
	path := s.run("rev-parse", "--git-path", name)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.repo.Dir, path)
}

// gitDir has the files that belong to this work tree alone.
func (s *session) gitDir() string { return s.run("rev-parse", "--absolute-git-dir") }

// branch is "" for a detached HEAD.
func (s *session) branch() string {
	ref, _ := s.try("symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// commitOf is "" if there is no such commit.
func (s *session) commitOf(name string) string {
	id, _ := s.try("rev-parse", "--quiet", "--verify", name+"^{commit}")
	return id
}

func (s *session) treeOf(commit string) string {
	return remember(s, "tree", []string{commit}, func() string { return s.run("rev-parse", commit+"^{tree}") })
}

func (s *session) contains(commit, ancestor string) bool {
	_, yes := s.try("merge-base", "--is-ancestor", ancestor, commit)
	return yes
}

// identity has the settings that let a user with no name in git make a commit.
func (s *session) identity() []string {
	probe := *s
	probe.run("var", "GIT_COMMITTER_IDENT")
	if probe.err == nil {
		return nil
	}
	return []string{"-c", "user.name=boxbuild", "-c", "user.email=boxbuild@localhost"}
}

func (s *session) commit(tree, message string, parents ...string) string {
	return s.run(append(s.identity(), commitTree(tree, message, parents)...)...)
}

func commitTree(tree, message string, parents []string) []string {
	args := []string{"commit-tree", "-m", message, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return args
}
