package clone

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAfterASyncTheCloneSettlesAConflict(t *testing.T) {
	for name, settle := range map[string]string{
		"edited":    "put a both",
		"committed": "put a both; git commit -qam settled",
		"rebased":   "git merge --abort; git rebase -q host/main >/dev/null 2>&1 || { put a both; git add a; GIT_EDITOR=true git rebase --continue >/dev/null 2>&1; }",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "put notes mine")
			r.inBox("put a theirs; git commit -qam work; put x uncommitted")
			r.onHost("put a ours; put h host; git add a h; git commit -qm ours")
			before := r.hostState()
			assert.Equal(t, []string{"a"}, r.mustSync(Conflict).Conflicts)
			assert.Equal(t, before, r.hostState())
			assert.Equal(t, "host\nuncommitted\nmine", r.inBox("cat h x notes; git log -1 host/main | grep -q ' ours$'"))
			_, err := r.apply("")
			assert.ErrorContains(t, err, "unresolved")
			_, err = r.sync()
			assert.ErrorContains(t, err, "unresolved")

			r.inBox(settle)
			w := r.receive()
			assert.Equal(t, []string{"a", "x"}, r.shown(w))
			assert.Empty(t, w.Left)
			r.mustApply(FastForward)
			assert.Equal(t, "both\n?? notes\n1", r.onHost("cat a; git status -s; git log --format=%s | grep -cx work; git log --format= --name-only -- notes"))
			assert.True(t, r.held())
			r.mustSync(UpToDate)

			r.onHost("put h later; git commit -qam later")
			r.mustSync(Merged)
			r.inBox("put y y; commit more")
			r.mustApply(FastForward)
			assert.Equal(t, "more\n\ny\nlater\n\nh", r.onHost("git log -2 --name-only --format=%s"))
		})
	}
}

func TestASyncIsNotTheClonesWork(t *testing.T) {
	r := newRig(t, "")
	r.onHost("put h host; commit host")
	r.mustSync(Merged)
	r.onHost("git reset -q --hard HEAD^" + prune)
	assert.True(t, r.held())
	r.inBox("put x x")
	r.mustApply(Merged)
	assert.Equal(t, "a b x", r.onHost("echo *"))
}

func TestASyncBringsNoHiddenOrUncommittedFile(t *testing.T) {
	r := newRig(t, "put keys/old committed; commit keys", "keys")
	r.onHost(`put keys/old SECRET; put keys/new SECRET; put gone SECRET; commit more; rm gone; put h host; commit last
put untracked SECRET; put b SECRET; git remote add origin https://me:SECRET@example.invalid/r`)
	r.mustSync(Merged, "keys")
	assert.Equal(t, "a b h", r.inBox("echo *; git status -s"))
	assert.NotContains(t, r.inBox("git cat-file --batch-all-objects --batch; cat .git/config"), "SECRET")

	r.inBox("put a work")
	r.mustApply(FastForward)
	assert.Equal(t, "a", r.onHost("git show --name-only --format="))
}

func TestASyncLosesNothingInTheClone(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put a staged; git add a; put a later; put new new; put ignored mine")
	r.onHost("put ignored/x host; git add -f ignored; put a ours; commit host")
	_, err := r.sync()
	require.ErrorContains(t, err, "would replace these ignored files")
	assert.Equal(t, "MM a\n?? new\nmine", r.inBox("git status -s; cat ignored; rm ignored"))

	r.mustSync(Conflict)
	assert.Equal(t, "later\nnew\nstaged", r.inBox("git merge --abort; cat a new; git show HEAD^:a"))
	w := r.receive()
	assert.Equal(t, []string{"a", "new"}, r.shown(w))
	assert.Empty(t, w.Left)
}

func TestASyncFromABranchWithoutAnApplyDoesNotHideIt(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put x x; put y y; commit one")
	_, err := r.apply("r")
	require.NoError(t, err)
	r.onHost("put h host; commit host")
	r.inBox("rm x; commit two")
	r.mustSync(Merged)
	r.inBox("put y later; commit three")
	r.onHost("git switch -q r")
	assert.Equal(t, []string{"x", "y"}, r.shown(r.receive()))
	r.mustApply(Merged)
	assert.Equal(t, "a b y\nlater\nthree two one first", r.onHost("echo *; cat y; echo $(git log --format=%s)"))
	assert.True(t, r.held())
}

func TestWhatWasAppliedBeforeASyncCanBeShownAndBroughtBack(t *testing.T) {
	r := newRig(t, "")
	r.inBox("put x x; commit one")
	r.mustApply(FastForward)
	r.onHost("put h host; commit host")
	r.mustSync(Merged)
	w := r.receive()
	require.NoError(t, w.IncludeApplied(t.Context()))
	assert.Equal(t, []string{"x"}, r.shown(w))

	r.onHost("git rebase -q --onto HEAD~2 HEAD^")
	assert.False(t, r.held())
	_, err := r.apply("", func(w *Work) { require.NoError(t, w.IncludeDropped(t.Context())) })
	require.NoError(t, err)
	assert.Equal(t, "a b h x\none", r.onHost("echo *; git log --format=%s -- x"))
	assert.True(t, r.held())
}

func TestAConflictThatNobodySettledIsNotApplied(t *testing.T) {
	for name, c := range map[string]struct{ box, host, blind, settle string }{
		"committed markers": {"put a theirs", "put a ours", "commit blind", "put a both"},
		"deleted here":      {"put a theirs", "rm a", "", "git add a"},
		"deleted there":     {"rm a", "put a ours", "", "rm a"},
		"binary":            {`printf 'theirs\0' >a`, `printf 'ours\0' >a`, "", "git add a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox(c.box + "; commit work")
			r.onHost(c.host + "; commit host")
			r.mustSync(Conflict)
			r.inBox(c.blind)
			_, err := r.apply("")
			assert.ErrorContains(t, err, "unresolved")
			r.inBox(c.settle)
			r.mustApply(FastForward)
		})
	}
}

func TestCommitsThatWereAppliedBeforeASyncReachAnotherBranch(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"fast-forward": {"", "put y y; commit two"},
		"merge":        {"put y y; commit two", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.inBox("put x x; commit one")
			r.mustApply(FastForward)
			r.onHost("put h host; commit host")
			r.inBox(c.before)
			r.mustSync(Merged)
			r.inBox(c.after)
			r.onHost("git switch -qc other HEAD~2")
			r.mustApply(Merged)
			assert.Equal(t, "a b x y\none\ntwo", r.onHost("echo *; git log --format=%s -- x; git log --format=%s -- y"))
		})
	}
}
