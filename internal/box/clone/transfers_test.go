package clone

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fault"
)

// prune makes git forget all that no ref leads to.
const prune = "; git reflog expire --expire=now --all; git gc -q --prune=now"

func TestWhatTheHostTookOutOfTheBaseStaysOut(t *testing.T) {
	for _, branch := range []string{"", "r"} {
		t.Run("branch "+branch, func(t *testing.T) {
			r := newRig(t, "put secret x; put c c; commit second")
			r.inBox("put a work; GIT_AUTHOR_NAME=agent GIT_AUTHOR_DATE='@1000000000 +0200' commit 'Work\n\nand why'")
			r.onHost("git rm -q secret; git commit -q --amend -m amended" + prune)
			result, err := r.apply(branch)
			require.NoError(t, err)
			assert.Equal(t, "Work\namended\nfirst\n.gitignore\na\nb\nc", r.onHost("git log --format=%s "+result.Commit+"; git ls-tree --name-only "+result.Commit))
			const about = "git log -1 --format='%an %ae %ai %B' "
			assert.Equal(t, r.inBox(about), r.onHost(about+result.Commit))
		})
	}
}

func TestOnlyWhatIsNewIsAppliedAgain(t *testing.T) {
	const squash = "git reset -q --soft HEAD~2; git commit -qm squashed"
	for name, c := range map[string]struct{ branch, host, log string }{
		"amended":          {"", "git commit -q --amend -m amended", "amended one"},
		"rebased":          {"", "git switch -qc up HEAD~2; put b up; commit up; git rebase -q up main", "two one up"},
		"squashed":         {"", squash + prune, "squashed"},
		"renamed":          {"", "put x edited; git commit -qa --amend -m amended; git branch -m trunk", "amended one"},
		"branched":         {"", "put x edited; git commit -qa --amend -m amended; git switch -qc next", "amended one"},
		"merged from r":    {"r", "git merge -q r; git branch -qd r", "two one"},
		"squashed from r":  {"r", "git merge -q --squash r >/dev/null; git commit -qm squashed; git branch -qD r" + prune, "squashed"},
		"never taken of r": {"r", "git branch -qD r", "two one"},
		"picked from r":    {"r", "put b up; commit up; git cherry-pick r^ >/dev/null", "two one up"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox("put x x; commit one; put y y; commit two")
			_, err := r.apply(c.branch)
			require.NoError(t, err)
			r.onHost(c.host)
			r.inBox("rm y; commit three")
			_, err = r.apply("")
			require.NoError(t, err)
			assert.Equal(t, "three "+c.log+" first\na b x", r.onHost("echo $(git log --format=%s); echo *; git status -s"))
			assert.Empty(t, r.shown(r.receive()))
		})
	}
}

func TestWorkCountsAsAppliedWhileABranchHasIt(t *testing.T) {
	const squash = "git reset -q --soft HEAD~2; git commit -qm squashed"
	for name, c := range map[string]struct {
		branch, host string
		held         bool
	}{
		"as it is":            {"", "", true},
		"squashed":            {"", squash + prune, true},
		"squashed and edited": {"", squash + "; put x later; commit later", true},
		"rebased":             {"", "git switch -qc up HEAD~2; sed -i 1s/$/up/ long; commit up; git rebase -q up main", true},
		"dropped":             {"", "git reset -q --hard HEAD~2", false},
		"half dropped":        {"", "git reset -q --hard HEAD^" + prune, false},
		"only uncommitted":    {"", "git reset -q HEAD~2", false},
		"on r":                {"r", "", true},
		"r renamed":           {"r", "git branch -m r s", true},
		"r deleted":           {"r", "git branch -qD r", false},
		"r only tagged":       {"r", "git tag t r; git branch -qD r", false},
		"r squashed":          {"r", "git merge -q --squash r >/dev/null; git commit -qm squashed; git branch -qD r", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "seq 30 >long; commit long")
			r.inBox("put x x; sed -i '$s/$/work/' long; commit one; put y y; rm b")
			_, err := r.apply(c.branch)
			require.NoError(t, err)
			r.onHost(c.host)
			assert.Equal(t, c.held, r.held())
		})
	}
}

func TestDroppedWorkComesBackOnlyWhenAskedFor(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put x x; commit one")
	r.mustApply(FastForward)
	r.onHost("git reset -q --hard HEAD^")
	r.mustApply(UpToDate)
	r.inBox("put y y; commit two")
	r.mustApply(Merged)
	assert.Equal(t, "a b y", r.onHost("echo *"))
	assert.False(t, r.held())

	dropped := func(w *Work) { require.NoError(t, w.IncludeDropped(t.Context())) }
	_, err := r.apply("", dropped)
	require.NoError(t, err)
	assert.Equal(t, "a b x y\none two first", r.onHost("echo *; echo $(git log --format=%s)"))
	assert.True(t, r.held())

	// Only the last apply is undone, and it changed a file that an earlier one had added.
	r.inBox("put x later; commit three")
	r.mustApply(FastForward)
	r.onHost("git reset -q --hard ORIG_HEAD")
	w := r.receive()
	require.NoError(t, w.IncludeApplied(t.Context()))
	assert.Equal(t, []string{"x", "y"}, r.shown(w))
	_, err = r.apply("", dropped)
	require.NoError(t, err)
	assert.Equal(t, "later\nthree one two first", r.onHost("cat x; echo $(git log --format=%s)"))
}

func TestTheCloneMayRewriteWhatWasApplied(t *testing.T) {
	for name, c := range map[string]struct{ box, want string }{
		"amended": {"put z z; git add z; git commit -q --amend -m again", "again\n\nA\tz"},
		"rebased": {"GIT_COMMITTER_NAME=other git rebase -qf HEAD~2; put z z; commit three", "three\n\nA\tz"},
		"reset":   {"git reset -q --hard HEAD^", "Take back what the clone n dropped from its history\n\nM\tx\nD\ty"},
		"anew":    {"rm -rf .git; git init -q; put z z; commit anew", "anew\n\nA\tz"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox("put x 1; commit one; put x 2; put y y; commit two")
			applied := r.mustApply(FastForward).Commit
			r.inBox(c.box)
			r.mustApply(FastForward)
			assert.Equal(t, c.want, r.onHost("git log --name-status --format=%s "+applied+".."))
		})
	}
}

func TestMergesInTheCloneAreKept(t *testing.T) {
	r := newRig(t, "")
	r.inBox("git switch -qc side; put x x; commit side; git switch -q main; put y y; commit own; git merge -q -m merge side")
	r.onHost("put b mine; commit mine")
	r.mustApply(Merged)
	assert.Equal(t, "merge\nown\nside\nmine\na b x y", r.onHost("for c in HEAD HEAD^ HEAD^2 HEAD^2^; do git log -1 --format=%s $c; done; echo *"))
}

func TestAConflictBringsBackNoCommitThatWasDropped(t *testing.T) {
	r := newRig(t, "put secret x; commit second")
	r.inBox("put a theirs; put c new; commit work")
	r.onHost("git rm -q secret; put a ours; git commit -qa --amend -m amended")
	_, err := r.apply("r")
	assert.ErrorIs(t, err, fault.ErrConflict)
	assert.ErrorContains(t, err, "work sync n")

	r.mustApply(Conflict)
	assert.False(t, r.held())
	r.onHost("put a both; git commit -qam settled")
	assert.Equal(t, "settled work amended first\na b c", r.onHost("echo $(git log --format=%s); echo *"))
	assert.True(t, r.held())
	r.onHost("git reset -q --soft HEAD~2; git commit -qm squashed")
	r.mustApply(UpToDate)
}

func TestTheHostsRenamesAreFollowed(t *testing.T) {
	r := newRig(t, "seq 30 >long; commit long")
	r.inBox("echo work >>long; commit work")
	r.onHost("git mv long moved; commit moved; echo mine >>moved")
	_, err := r.apply("")
	assert.ErrorContains(t, err, `in the way, in "moved"`)
	r.onHost("git checkout -q moved")
	r.mustApply(Merged)
	assert.Equal(t, "work\na b moved", r.onHost("tail -1 moved; echo *; git status -s"))
}

func TestAnApplyThatWasKilledIsFoundAfterwards(t *testing.T) {
	r := newRig(t, "put new mine")
	r.inBox("put x x")
	r.mustApply(FastForward)
	r.transfers[0].Done = false
	r.onHost("put x edited; git commit -qa --amend -m amended")
	assert.Empty(t, r.shown(r.receive()))

	// This one is killed before it lands, and would have made no commit.
	r.inBox("rm new")
	kept := r.onHost("git rev-parse refs/boxbuild-clone-id")
	r.mustApply(Merged)
	r.transfers[1].Done = false
	r.onHost("put new mine; git update-ref refs/boxbuild-clone-id " + kept)
	assert.Equal(t, []string{"new"}, r.shown(r.receive()))
}

func TestAMirrorPushSendsNoUncommittedChanges(t *testing.T) {
	for name, host := range map[string]string{
		"new":                     "true",
		"from an earlier release": "git update-ref refs/boxbuild/id refs/boxbuild-clone-id; git update-ref -d refs/boxbuild-clone-id",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "put notes private")
			r.inBox("put x x")
			r.onHost(host)
			_, err := Open(t.Context(), r.repo.Dir)
			require.NoError(t, err)
			mirror := t.TempDir()
			r.onHost("git init -q --bare " + mirror + "; git push -q --mirror " + mirror + prune)
			assert.NotContains(t, r.onHost("git -C "+mirror+" cat-file --batch-all-objects --batch"), "private")
			assert.Equal(t, []string{"x"}, r.shown(r.receive()))
		})
	}
}

// Version 1 merged a commit of the clone's own history, and recorded only the state and that commit.
func TestAppliesOfVersion1StillCount(t *testing.T) {
	for name, host := range map[string]string{
		"untouched": "true",
		"amended":   "put y edited; git commit -q --amend -m amended y",
		"pruned":    "true" + prune,
		"squashed":  "git reset -q --soft HEAD~2; git commit -qm squashed; git gc -q --prune=now",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "put notes mine")
			state := State{Head: r.inBox("put x x; git add x; git commit -qm one; git rev-parse HEAD")}
			state.Tree = r.inBox(`put y y; git add -A; git write-tree; git branch whole $(git commit-tree -m x $(git write-tree))
git reset -q notes; git branch tip $(git commit-tree -m 'Uncommitted work' -p HEAD $(git write-tree)); git reset -q`)
			tip := r.onHost("git fetch -q " + r.box + " tip whole; git merge -q --ff-only $(git -C " + r.box + " rev-parse tip); git rev-parse HEAD; rm .git/FETCH_HEAD")
			r.inBox("git branch -qD tip whole")
			r.transfers = []Transfer{{State: state, Tip: tip, Done: true}}
			r.onHost(host)
			assert.Equal(t, name != "amended", r.held())

			r.inBox("rm x")
			assert.Equal(t, []string{"x"}, r.shown(r.receive()))
			_, err := r.apply("")
			require.NoError(t, err)
			assert.Equal(t, "a b notes y\n?? notes", r.onHost("echo *; git status -s"))
		})
	}
}
