package gitstate

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/gitindex"
)

// sh runs a script in which 'c NAME' commits a new file.
func sh(t testing.TB, dir, script string) string {
	cmd := exec.Command("sh", "-ec", `c() { echo "$1" >"$1"; git add "$1"; git commit -qm "$1"; }; `+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.invalid", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.invalid")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

// states returns a repository's folder after setup, and after change.
func states(t testing.TB, setup, change string) (before, after fs.FS) {
	dir := t.TempDir()
	sh(t, dir, "mkdir w; cd w; "+setup+"; cp -a .git ../before; "+change)
	return os.DirFS(dir + "/before"), os.DirFS(dir + "/w/.git")
}

const (
	three    = "git init -qb main; c a; c b; c c"
	side     = three + "; git switch -qc side; c d; c e; git switch -q main"
	stashed  = three + "; echo 1 >a; git stash -q; echo 2 >a; echo u >u; git stash -qu"
	packed   = "; git gc -q"
	pruned   = "; git reflog expire --expire=now --all; git gc -q --prune=now"
	dropBlob = "rm -f .git/objects/$(git rev-parse HEAD:b | sed 's,..,&/,')"
)

type loss struct {
	commits, stashes int
	unsure           bool
}

func lost(before, after fs.FS) (l loss) {
	l.commits, l.stashes, l.unsure = Lost(context.Background(), before, after)
	return l
}

func TestLost(t *testing.T) {
	t.Parallel()
	// Commits with long, like messages are stored as deltas.
	deltas := `git init -qb main; for i in 1 2 3 4 5 6; do git commit -q --allow-empty -m "$(seq 300) $i"; done`
	sha256 := strings.Replace(side, "init", "init --object-format=sha256", 1)
	shallow := "git init -qb main ../far; (cd ../far; c a; c b; c c); git clone -q --depth 2 file://$PWD/../far ."
	shared := "git init -qb main ../far; (cd ../far; c a; c b); git clone -qs ../far ."
	for name, c := range map[string]struct {
		setup, change string
		want          loss
	}{
		"nothing":                 {stashed, "git status", loss{}},
		"commit":                  {three + packed, "c d; c e", loss{}},
		"first commit":            {"git init -q", "c a", loss{}},
		"rename":                  {side, "git branch -m side other", loss{}},
		"merged branch":           {side, "c f; git merge -q --no-edit side; git branch -d side", loss{}},
		"long merged branch":      {three + "; git branch old HEAD~2", "git branch -d old", loss{}},
		"gc":                      {stashed, ":" + packed, loss{}},
		"pack-refs":               {side, "git pack-refs --all", loss{}},
		"gc of rubbish":           {side + packed + "; git branch -D side", ":" + pruned, loss{}},
		"prune of a blob":         {three + "; echo x | git hash-object -w --stdin", "git prune", loss{}},
		"remote ref":              {side + "; git update-ref refs/remotes/o/x side; git branch -D side", "git update-ref -d refs/remotes/o/x" + pruned, loss{}},
		"kept by a remote ref":    {side + "; git update-ref refs/remotes/o/x side", "git branch -D side", loss{}},
		"kept by a tag":           {side, "git tag -am t t side; git branch -D side", loss{}},
		"wrong clock":             {three, "export GIT_COMMITTER_DATE='2001-01-01 00:00 Z'; c d; c e", loss{}},
		"tag of a blob":           {three + "; git tag t HEAD:a", "git tag -d t", loss{}},
		"stash pushed":            {stashed, "echo 3 >a; git stash -q", loss{}},
		"reset":                   {three, "git reset -q --hard HEAD~2", loss{commits: 2}},
		"amend":                   {three + packed, "git commit -q --amend -m other", loss{commits: 1}},
		"rebase":                  {side + "; c f", "git rebase -q main side", loss{commits: 2}},
		"branch":                  {side + packed, "git branch -D side", loss{commits: 2}},
		"branch, pruned":          {side + packed, "git branch -D side" + pruned, loss{commits: 2}},
		"tag":                     {side + "; git tag -am t t side; git branch -D side", "git tag -d t", loss{commits: 2}},
		"detached":                {three + "; git switch -q --detach; c d", "git switch -q main", loss{commits: 1}},
		"worktree":                {three + "; git worktree add -q --detach ../x; (cd ../x; c d)", "git worktree remove ../x", loss{commits: 1}},
		"damaged ref":             {side, "echo rubbish >.git/refs/heads/side", loss{commits: 2}},
		"older stash":             {stashed, "git stash drop -q 'stash@{1}'", loss{stashes: 1}},
		"stash clear":             {stashed, "git stash clear" + pruned, loss{stashes: 2}},
		"no repository":           {stashed, "rm -rf .git", loss{commits: 3, stashes: 2}},
		"new repository":          {three + packed, "rm -rf .git; git init -q; c z" + packed, loss{commits: 3}},
		"no objects":              {stashed + packed, "rm -rf .git/objects", loss{commits: 3, stashes: 2}},
		"no pack":                 {three + packed + "; c d", "rm -f .git/objects/pack/*.pack", loss{commits: 4}},
		"pack cut short":          {three + packed, "for p in .git/objects/pack/*.pack; do chmod u+w $p; head -c 99 $p >x; cat x >$p; done", loss{commits: 3}},
		"no blob":                 {three, dropBlob, loss{commits: 2}},
		"deltas by offset":        {deltas + packed, "git reset -q HEAD~5", loss{commits: 5}},
		"deltas by name":          {deltas + "; git -c repack.useDeltaBaseOffset=false gc -q", "git reset -q HEAD~5", loss{commits: 5}},
		"SHA-256":                 {sha256 + packed, "c f; git branch -D side" + pruned, loss{commits: 2}},
		"shallow":                 {shallow, "rm -rf .git", loss{commits: 2}},
		"borrowed objects":        {shared, "c c", loss{}},
		"borrowed objects, reset": {shared + "; git remote remove origin", "git reset -q HEAD~", loss{unsure: true}},
		"reftable":                {"mkdir -p .git/reftable; echo 1 >.git/reftable/tables.list", ":", loss{}},
		"reftable, changed":       {"mkdir -p .git/reftable; echo 1 >.git/reftable/tables.list", "echo 2 >.git/reftable/tables.list", loss{unsure: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, c.want, lost(states(t, c.setup, c.change)))
		})
	}
}

// watched counts the files that are opened below a path, and can refuse them.
type watched struct {
	fs.FS
	prefix string
	refuse bool
	opened int
}

func (w *watched) Open(name string) (fs.File, error) {
	if info, err := fs.Stat(w.FS, name); err == nil && !info.IsDir() && strings.HasPrefix(name, w.prefix) {
		w.opened++
		if w.refuse {
			return nil, fs.ErrPermission
		}
	}
	return w.FS.Open(name)
}

func TestOnlyWhatChangedIsRead(t *testing.T) {
	t.Parallel()
	setup := `git init -q; for i in $(seq 20); do GIT_COMMITTER_DATE="$((1700000000 + i)) +0000" c $i; git tag t$i HEAD; done; c last`
	for change, most := range map[string]int{"git branch new": 0, "c next": 2} {
		before, after := states(t, setup, change)
		a, b := &watched{FS: before, prefix: "objects/"}, &watched{FS: after, prefix: "objects/"}
		assert.Zero(t, lost(a, b))
		assert.LessOrEqual(t, a.opened+b.opened, most, change)
	}
}

func TestWhatCannotBeOpenedIsNotCalledLost(t *testing.T) {
	t.Parallel()
	before, after := states(t, three, "c d")
	for _, prefix := range []string{"objects/", "refs/"} {
		assert.Equal(t, loss{unsure: true}, lost(before, &watched{FS: after, prefix: prefix, refuse: true}), prefix)
		same := &watched{FS: before, prefix: prefix, refuse: true}
		assert.Zero(t, lost(same, same), prefix)
		assert.Equal(t, loss{unsure: true}, lost(same, fstest.MapFS{}), prefix)
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, _, unsure := Lost(ctx, before, fstest.MapFS{})
	assert.True(t, unsure)
}

func TestRefs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sh(t, dir, stashed+"; git tag -am t t; git pack-refs --all; c d; git worktree add -q --detach x HEAD~; touch .git/refs/heads/main.lock")
	want := map[string]string{"HEAD": "ref: refs/heads/main", "worktrees/x/HEAD": sh(t, dir, "git rev-parse HEAD~")}
	for _, name := range []string{"refs/heads/main", "refs/tags/t", "refs/stash"} {
		want[name] = sh(t, dir, "git rev-parse "+name)
	}
	for _, entry := range strings.Fields(sh(t, dir, "git stash list --format=%H")) {
		want[fmt.Sprintf("refs/stash@{%s}", entry)] = entry
	}
	assert.Equal(t, want, Refs(os.DirFS(dir+"/.git")))
	assert.Empty(t, Refs(fstest.MapFS{}))
}

func TestSameIndex(t *testing.T) {
	t.Parallel()
	for change, same := range map[string]bool{
		"touch -t 200101010000 a; git status":                   true,
		"git update-index --index-version 4":                    true,
		"git update-index --split-index":                        true,
		"echo 2 >a; git add a":                                  false,
		"git update-index --chmod=+x a":                         false,
		"git update-index --assume-unchanged a":                 false,
		"git update-index --skip-worktree a":                    false,
		"git mv a z":                                            false,
		"ln -sf b link; git add link":                           false,
		"git rm -q --cached e; git add -N e":                    false,
		"echo rubbish >.git/index":                              false,
		"rm .git/index":                                         false,
		"git update-index --split-index; rm .git/sharedindex.*": false,
	} {
		for _, form := range []string{"", "; git update-index --split-index"} {
			before, after := states(t, "git init -q; ln -s a link; touch a b e; git add ."+form, change)
			assert.Equal(t, same, SameIndex(before, after, "index"), change+form)
		}
	}
}

func TestAnIndexIsReadWithoutTheConfigurationThatNamesItsHash(t *testing.T) {
	t.Parallel()
	_, git := states(t, "git init -q --object-format=sha256; c a", "git worktree add -q ../x; cd ../x; mkdir d; c d/b; rm $(git rev-parse --git-common-dir)/config")
	index, err := gitindex.Read(git, "worktrees/x/index")
	require.NoError(t, err)
	assert.Equal(t, []bool{true, true, false}, []bool{index.Has("a"), index.Has("d/b"), index.Has("d")})
}

// FuzzLost overwrites a part of one file of a repository.
func FuzzLost(f *testing.F) {
	dir := f.TempDir()
	sh(f, dir, stashed+`; for i in 1 2 3; do git commit -q --allow-empty -m "$(seq 300) $i"; done; git tag -am t t`+packed+"; c d; rm -r .git/hooks")
	sound, names := fstest.MapFS{}, strings.Fields(sh(f, dir, "cd .git; find * -type f | sort"))
	for i, name := range names {
		data, err := os.ReadFile(dir + "/.git/" + name)
		require.NoError(f, err)
		sound[name] = &fstest.MapFile{Data: data}
		for _, at := range []int{0, 12, len(data) / 2, len(data) * 9 / 10} {
			f.Add(uint(i), uint(at), []byte("\xff\xff\xff\xff"))
		}
	}
	f.Fuzz(func(t *testing.T, which, at uint, patch []byte) {
		damaged := fstest.MapFS{}
		for name, file := range sound {
			damaged[name] = file
		}
		name := names[which%uint(len(names))]
		data := []byte(string(sound[name].Data))
		copy(data[at%uint(len(data)+1):], patch)
		damaged[name] = &fstest.MapFile{Data: data}
		require.Zero(t, lost(damaged, damaged))
		require.LessOrEqual(t, lost(sound, damaged).commits, 7)
		require.LessOrEqual(t, lost(damaged, fstest.MapFS{}).commits, 12)
	})
}
