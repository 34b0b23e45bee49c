package undo

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGitIsAsItWas(t *testing.T) {
	t.Parallel()
	for script, loss := range map[string]string{
		"rm -rf ./* ./.[!.]*":                                            "deleted 2 untracked files, 2 commits, 1 stashed change, and dropped uncommitted edits in 2 files",
		"rm -rf .git; git init -q; c new":                                "deleted 2 commits, 1 stashed change",
		"git clean -qfdx":                                                "deleted 2 untracked files",
		"git checkout -q src/a":                                          "dropped uncommitted edits in 1 file",
		"git stash clear; git reset -q --hard other":                     "deleted 1 commit, 1 stashed change, and dropped uncommitted edits in 2 files",
		"git stash clear":                                                "deleted 1 stashed change",
		"git stash -qu":                                                  "",
		"git add -A; git commit -qm all; git switch -qc o other":         "",
		"git add -A; git reset -q --hard":                                "deleted 1 untracked file, and dropped uncommitted edits in 2 files",
		"git reset -q --hard":                                            "dropped uncommitted edits in 2 files",
		"rm src/a":                                                       "dropped uncommitted edits in 1 file",
		"echo more | tee -a src/a >>src/b; git add src":                  "",
		"git stash -q":                                                   "",
		"c new; git tag v1; git branch -qD other":                        "",
		"git rm -q .gitignore; mv notes moved":                           "",
		"git switch -qc topic; git gc -q":                                "",
		"git worktree add -q w other":                                    "",
		"git update-index --split-index; git add -A; : >.git/index.lock": "",
		"git reset -q other; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now": "deleted 1 commit, 1 stashed change",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, repository)
			before := s.git()
			_, summary := s.box(script)
			assert.Equal(t, loss, summary.Loss())
			// Whoever finds such damage looks first, which writes the index anew.
			s.sh("sleep 0.02; touch .gitignore 2>/dev/null; git status || :; [ -s .gitignore ] || rm .gitignore")
			s.undo("")
			assert.Equal(t, before, s.git())
			s.sh("git stash -q; git stash pop -q stash@{1}; git commit -qam works")
		})
	}
}

func TestLookingAtARepositoryIsNoChange(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		s := newScene(t, strings.Replace(repository, "init", "init --object-format="+format, 1))
		index := s.files()[".git/index"]
		_, summary := s.box("touch -d tomorrow .gitignore; git status; git log -p")
		require.NotEqual(t, index, s.files()[".git/index"])
		assert.Zero(t, summary.Changes.Total())
	}
}

func TestThePlanSpeaksOfRefs(t *testing.T) {
	t.Parallel()
	s := newScene(t, repository)
	tip := s.sh("git rev-parse --short=7 HEAD")
	s.box("git stash drop -q; git commit -qam x; git switch -qc topic")
	assert.Equal(t, []string{"revert .git HEAD to main, main to " + tip + ", topic removed, the stash, the index"}, s.lines(s.plan("").Changes))
}

func TestLaterCommitsKeepTheirObjects(t *testing.T) {
	t.Parallel()
	s := newScene(t, "git init -q -b main; c a")
	id, _ := s.box("c b")
	s.sh("git branch mine; git worktree add -q " + t.TempDir() + " mine; git tag kept")
	s.undo(id)
	assert.Equal(t, "a\nb\na", s.sh("git fsck; git log --format=%s main; git log --format=%s mine"))
}

func TestALaterCommitIsNotTakenBackUnasked(t *testing.T) {
	t.Parallel()
	for name, scripts := range map[string][3]string{
		"on the box's commit":                   {"git init -q -b main; c a", "c b", "c later"},
		"on the box's branch, once checked out": {"git init -q -b first; c a", "git switch -qc main; c later; git switch -q first", "git switch -q main"},
		"in a repository that the box made":     {":", "git init -q -b main; c a", "c later"},
	} {
		s := newScene(t, scripts[0])
		s.box(scripts[1])
		s.sh(scripts[2])
		assert.NotEmpty(t, s.apply(s.plan(""), false), name)
		assert.Equal(t, "later", s.sh("git fsck --no-dangling; git log -1 --format=%s main"), name)
	}
}

func TestLostCommitsOutlastGitsOwnCleaning(t *testing.T) {
	t.Parallel()
	s := newScene(t, repository)
	before := s.sh("git stash list -p")
	id, _ := s.box("git stash clear")
	s.sh("git prune --expire=now")
	s.box("echo x >x")
	s.undo(id)
	assert.Equal(t, before, s.sh("git fsck --no-dangling; git stash list -p"))
}

func TestFilesOfASubmoduleAndAWorktreeAreTracked(t *testing.T) {
	t.Parallel()
	s := newScene(t, `git init -q lib; (cd lib; c a); git init -q app; cd app; c b; git -c protocol.file.allow=always submodule -q add ../lib; c b
		git worktree add -q ../linked; echo x >lib/own`)
	_, summary := s.box("git -C app/lib rm -q a; git -C linked rm -q b; rm app/lib/own")
	assert.Equal(t, "deleted 1 untracked file", summary.Loss())
}

func TestRefsGoByTheirValuesOnceGitHasMovedThem(t *testing.T) {
	t.Parallel()
	s := newScene(t, "git init -q -b main; c a; git branch team/gone; git branch a; git branch moved; git tag -am old old; git gc -q")
	const refs = "git fsck --no-dangling; git for-each-ref --format='%(refname:short) %(subject)' | xargs"
	s.box("c b; git branch -qD team/gone a; git branch a/b; git tag -am new new; git branch feat; git pack-refs --all")
	s.sh("git branch mine; git branch -f moved; git update-ref refs/heads/feat $(git commit-tree -m later HEAD^{tree}); git gc -q; git switch -q mine; git switch -q main")
	assert.Equal(t, []string{"remove .git/refs/heads/feat changed since"}, s.apply(s.plan(""), false))
	assert.Equal(t, "a a feat later main a mine b moved b team/gone a old old", s.sh(refs))
	s.undo("")
	assert.Equal(t, "a/b b feat later main b mine b moved b new new old old", s.sh(refs))
}

func TestWorkInAnotherWorktreeIsNotTheBoxs(t *testing.T) {
	t.Parallel()
	for boxed, other := range map[string]string{"linked": "main", "main": "linked"} {
		s := newScene(t, "git init -q -b main main; cd main; c a; git worktree add -q ../linked")
		top := s.dir
		s.dir += "/" + boxed
		s.scope.Folders, s.scope.Roots = []string{s.dir}, []string{s.dir}
		if boxed == "linked" {
			s.scope.Folders = append(s.scope.Folders, top+"/main/.git")
		}
		s.box("c boxs; cd ../" + other + "; c users")
		assert.Len(t, s.apply(s.plan(""), false), 2, "its branch and its index")
		assert.Equal(t, "a\nusers", s.sh("for d in . ../"+other+"; do git -C $d log -1 --format=%s; git -C $d status -s; done"))
	}
}

func TestStagedWorkOutlastsGitsOwnCleaning(t *testing.T) {
	t.Parallel()
	s := newScene(t, repository)
	before := s.sh("git diff --cached")
	s.box("git reset -q --hard")
	s.sh("git gc -q --prune=now")
	s.undo("")
	assert.Equal(t, before, s.sh("git fsck --no-dangling; git diff --cached"))
}

func TestNoPatternOfTheWorkTreeReachesIntoGit(t *testing.T) {
	t.Parallel()
	s := newScene(t, repository+"; git branch build; git branch node_modules/x")
	s.scope.Expendable = []string{"logs/", "build", ".*"}
	before := s.git()
	s.box("git stash clear; git branch -qD build node_modules/x")
	s.undo("")
	assert.Equal(t, before, s.git())
}
