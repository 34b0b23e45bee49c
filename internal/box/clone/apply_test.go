package clone

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
)

func TestApplyKeepsTheCommitsAndAddsWhatWasUncommitted(t *testing.T) {
	r := newRig(t, `for h in post-merge post-checkout reference-transaction; do put .git/hooks/$h 'touch hooked'; chmod +x .git/hooks/$h; done`)
	theirs := r.inBox("put a one; commit one; put c left; git rev-parse HEAD")
	r.onHost("put b mine")
	r.mustApply(FastForward)
	assert.Equal(t, theirs+"\none\nleft\n M b", r.onHost("git rev-parse HEAD^; cat a c; git status -s"))
	r.mustApply(UpToDate)

	// The clone goes on from lines that the host has by now.
	r.inBox("put c further; commit two")
	r.onHost("git -c core.hooksPath=/dev/null commit -qam mine")
	r.mustApply(Merged)
	assert.Equal(t, "one\nmine\nfurther", r.onHost("cat a b c; git status -s"))
}

func TestAConflictLeavesMarkersThatCanBeAborted(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put a theirs; put c new")
	r.onHost("put a ours; commit ours; put b mine")
	before := r.hostState()
	assert.Equal(t, []string{"a"}, r.mustApply(Conflict).Conflicts)
	assert.Regexp(t, `^<{7} HEAD\nours\n={7}\ntheirs\n>{7} the clone n$`, r.onHost("cat a"))
	_, err := r.apply("")
	assert.ErrorContains(t, err, "in progress")
	r.onHost("git merge --abort")
	assert.Equal(t, before, r.hostState())

	r.mustApply(Conflict)
	r.onHost("put a both; git add a; git commit -q --no-edit")
	r.mustApply(UpToDate)
}

func TestUncommittedWorkIsNeverOverwritten(t *testing.T) {
	for name, c := range map[string]struct{ box, host string }{
		"modified":              {"put a theirs", "put a mine"},
		"staged":                {"put a theirs", "put a mine; git add a; put a theirs"},
		"deleted there":         {"rm a", "put a mine"},
		"untracked":             {"put c theirs", "put c mine"},
		"ignored":               {"put ignored theirs; git add -f ignored", "put ignored mine"},
		"ignored in a folder":   {"put d theirs", "put d/ignored mine"},
		"a file for a folder":   {"put ignored/x theirs; git add -f ignored", "put ignored mine"},
		"beside a conflict":     {"put a theirs; put b theirs", "put a ours; commit ours; put b mine"},
		"ignored in a conflict": {"put a theirs; put ignored x; git add -f ignored", "put a ours; commit ours; put ignored mine"},
		"assume-unchanged":      {"put a theirs", "git update-index --assume-unchanged a; put a mine"},
		"skip-worktree":         {"rm a", "git update-index --skip-worktree a; put a mine"},
		"autostash":             {"put a theirs", "git config merge.autostash true; put a mine"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox(c.box)
			r.onHost(c.host)
			before := r.hostState()
			_, err := r.apply("")
			assert.ErrorIs(t, err, fault.ErrConflict)
			assert.ErrorContains(t, err, "nothing was changed: you have uncommitted work in the way")
			assert.Equal(t, before, r.hostState())
		})
	}
}

func TestTheChangesThatACloneBeganWithAreNotItsWork(t *testing.T) {
	const dirty = "put b mine; put new mine"
	t.Run("left alone", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("put a work")
		r.mustApply(FastForward)
		assert.Equal(t, "work\n M b\n?? new", r.onHost("cat a; git status -s"))
	})
	t.Run("committed there", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("put a work; commit all")
		r.mustApply(FastForward)
		assert.Equal(t, "work\nmine\nmine\n M b\n?? new\nall\n\na", r.onHost("cat a b new; git status -s; git show --name-only --format=%s"))
	})
	t.Run("changed further, and committed here", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("put b further")
		r.onHost("commit mine")
		r.mustApply(Merged)
		assert.Equal(t, "further\nmine", r.onHost("cat b new; git status -s"))
	})
	t.Run("changed further on both sides", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("put b further; rm new")
		r.onHost("put b later; put new later")
		_, err := r.apply("")
		assert.ErrorContains(t, err, `in the way, in "b", "new"`)
	})
	t.Run("deleted there", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("rm new")
		r.mustApply(FastForward)
		assert.Equal(t, " M b\nfirst", r.onHost("git status -s; git log --format=%s"))
		assert.True(t, r.held())
	})
	t.Run("renamed there", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("mv new moved")
		r.mustApply(FastForward)
		assert.Equal(t, " M b\nmine", r.onHost("git status -s; git show HEAD:moved"))
	})
	t.Run("a folder in its place", func(t *testing.T) {
		r := newRig(t, "put new mine; put dir/x mine")
		r.inBox("rm -r new dir; put new/x work; put dir work")
		r.mustApply(FastForward)
		assert.Equal(t, "work\nwork", r.onHost("git status -s; cat new/x dir"))
	})
	for _, file := range []string{"long", "moved"} {
		t.Run("other lines of "+file, func(t *testing.T) {
			r := newRig(t, "seq 30 >long; commit long; sed -i 1s/$/mine/ long")
			r.inBox("sed -i '$s/$/work/' long; [ -f " + file + " ] || mv long " + file + "; commit work")
			r.mustApply(FastForward)
			assert.Equal(t, "1mine\n30work\n30work\n M "+file, r.onHost("grep '[a-z]' "+file+"; git show HEAD:"+file+" | grep '[a-z]'; git status -s"))
		})
	}
	t.Run("the same lines, on a new branch", func(t *testing.T) {
		r := newRig(t, dirty)
		r.inBox("put b further; commit all")
		_, err := r.apply("r")
		require.NoError(t, err)
		assert.Equal(t, "further\nb", r.onHost("git show r:b; git diff --name-only main r"))
	})
}

func TestANewBranchChangesNoFile(t *testing.T) {
	r := newRig(t, "git branch taken; git checkout -q --detach")
	r.inBox("put a work; git add a; git commit -q --amend -m rewritten")
	r.onHost("put a mine")
	for branch, want := range map[string]string{"": "no branch with a commit", "taken": "exists", "-f": "cannot name", "a..b": "cannot name"} {
		_, err := r.apply(branch)
		assert.ErrorContains(t, err, want)
	}
	for _, want := range []Outcome{NewBranch, UpToDate} {
		result, err := r.apply("agent/x")
		require.NoError(t, err)
		assert.Equal(t, want, result.Outcome)
	}
	assert.Equal(t, "mine\nwork", r.onHost("cat a; git show agent/x:a; git merge-base --is-ancestor main agent/x"))
}

func TestANewSubmoduleIsRefused(t *testing.T) {
	r := newRig(t, "")
	r.inBox("git init -q lib; git -C lib commit -q --allow-empty -m x; commit lib 2>/dev/null")
	_, err := r.apply("")
	assert.ErrorContains(t, err, `the submodule "lib"`)
}

func TestASparseCheckoutStaysSparse(t *testing.T) {
	r := newRig(t, "put in/x x; put out/y y; put out/z z; commit more; git sparse-checkout set in")
	r.inBox("put in/x work; put out/y work; rm out/z; put out/new work")
	r.mustApply(FastForward)
	assert.Equal(t, "a b in\nwork\nwork\nnew\ny", r.onHost("echo *; git status -s; cat in/x; git show HEAD:out/y; git ls-tree --name-only HEAD:out"))
}

func TestALinkedWorktreeIsTheOneThatChanges(t *testing.T) {
	r := newRig(t, "git worktree add -q ignored/w")
	r.inBox("put a theirs; put c new")
	r.onHost("cd ignored/w; put a ours; commit ours")
	main, before := r.repo, r.onHost("cat a; git status -s; git rev-parse HEAD")
	var err error
	r.repo, err = Open(t.Context(), main.Dir+"/ignored/w")
	require.NoError(t, err)
	r.mustApply(Conflict)
	assert.Equal(t, "UU a\nA  c", r.onHost("git status -s; git rev-parse -q --verify MERGE_HEAD >/dev/null"))
	assert.Equal(t, before, r.sh(main.Dir, "cat a; git status -s; git rev-parse HEAD"))
}

func TestAConflictOfAFileAndAFolderCanBeAborted(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put c/x theirs; put d theirs")
	r.onHost("put c ours; put d/x ours; commit ours")
	before := r.hostState()
	assert.Len(t, r.mustApply(Conflict).Conflicts, 2)
	r.onHost("git merge --abort")
	assert.Equal(t, before, r.hostState())
}

func TestAGitBefore238NeedsToMergeOnlyWhatBothSidesChanged(t *testing.T) {
	r := newRig(t, "put b mine")
	old := filepath.Join(t.TempDir(), "git")
	r.onHost(`put ` + old + ` '#!/bin/sh
case " $* " in *" merge-tree "*) echo "usage: git merge-tree <base-tree> <branch1> <branch2>" >&2; exit 129; esac
exec git "$@"'; chmod +x ` + old)
	r.repo.git = old
	r.inBox("put b further; commit work")
	r.onHost("put c host; git add c; git commit -qm host")
	r.mustApply(Merged)

	r.inBox("put a theirs")
	r.onHost("put a ours; commit ours")
	_, err := r.apply("")
	assert.ErrorContains(t, err, "needs git 2.38")
	_, err = r.apply("r")
	require.NoError(t, err)
	assert.Equal(t, "theirs\nfurther", r.onHost("git show r:a r:b"))
}

func TestAFileThatTheCloneOnlyIgnoresIsNotDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		host, box, file string
		named           int
	}{
		"newly ignored":      {"put data/x mine", "echo data >>.gitignore; commit ignore", "data/x", 0},
		"ignored and edited": {"put data/x mine", "echo data >>.gitignore; put data/x rebuilt", "data/x", 1},
		"added by force":     {"put ignored mine; git add -f ignored", "echo other >>.gitignore", "ignored", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.host+"; put gone mine")
			r.inBox(c.box + "; rm gone")
			assert.Equal(t, []string{".gitignore", "gone"}, r.shown(r.receive()))
			r.mustApply(FastForward)
			assert.Equal(t, "mine", r.onHost("cat "+c.file+"; git ls-tree HEAD "+c.file))
			r.mustApply(UpToDate)
			assert.True(t, r.held())
			assert.Len(t, r.receive().Ignored, c.named)
		})
	}
	t.Run("an edit to a file that it stops tracking", func(t *testing.T) {
		r := newRig(t, "put b mine")
		r.inBox("git rm -q --cached b; echo b >>.gitignore; commit untrack")
		r.mustApply(FastForward)
		assert.Equal(t, []string{"the ignored file b"}, r.receive().Ignored)
	})
}
