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
		"rm -rf ./* ./.[!.]*":                                            "deleted 2 untracked files, 2 commits, 1 stashed change",
		"rm -rf .git; git init -q; c new":                                "deleted 2 commits, 1 stashed change",
		"git clean -qfdx":                                                "deleted 2 untracked files",
		"git checkout -q src/a":                                          "dropped uncommitted edits in 1 file",
		"git stash clear; git reset -q --hard other":                     "deleted 1 commit, 1 stashed change, and dropped uncommitted edits in 1 file",
		"git stash clear":                                                "deleted 1 stashed change",
		"git stash -q":                                                   "",
		"c new; git tag v1; git branch -qD other":                        "",
		"git rm -qf src/a; mv notes moved":                               "",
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
			s.sh("sleep 0.02; touch .gitignore 2>/dev/null; git status || :; git ls-files --error-unmatch .gitignore || [ -s .gitignore ] || rm .gitignore")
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
		"on the box's commit":               {"git init -q -b main; c a", "c b", "c later"},
		"in the list that the box began":    {"git init -q -b main; c a", "git pack-refs --all", "c later; git pack-refs --all"},
		"in a repository that the box made": {":", "git init -q -b main; c a", "c later"},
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
