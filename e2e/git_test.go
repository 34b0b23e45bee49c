package e2e

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// inEachBox runs a test with `run` and with a sandbox. box runs a script that
// must succeed, in a box of its own that is started in the workspace. It
// returns the script's output, and all that the user was told.
func inEachBox(t *testing.T, test func(t *testing.T, h gitHost, box func(script string) (stdout, stderr string))) {
	t.Parallel()
	for _, kind := range []string{"run", "sandbox"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			h := newGitHost(t)
			env := []string{"GIT_CONFIG_GLOBAL=" + h.outside + "/gitconfig", "XDG_CONFIG_HOME=" + h.outside, "BOXBUILD_TRUST=1"}
			test(t, h, func(script string) (string, string) {
				t.Helper()
				script = "set -e\n" + script
				var out testbox.Outcome
				if kind == "run" {
					cmd := h.box(script, "--image", testbox.Image(t))
					cmd.Dir, cmd.Env = h.dir, append(cmd.Env, env...)
					out = testbox.Run(t, cmd)
				} else {
					u := newSandboxUser(t)
					u.env = append(u.env, env...)
					create := u.command("create", "w", "--repo", "r="+h.dir, "-e", "GIT_USER_NAME=box", "-e", "GIT_USER_EMAIL=box@example.invalid")
					create.Dir = h.dir
					said := testbox.Run(t, create).Stderr
					said += u.run("start", "w").Stderr
					out = u.run("exec", "w", "sh", "-c", gitPrelude+"cd r\n"+script)
					out.Stderr = said + out.Stderr + u.run("destroy", "w").Stderr
				}
				require.Zero(t, out.Code, "%s\n%s", out.Stdout, out.Stderr)
				return out.Stdout, out.Stderr
			})
		})
	}
}

func TestGitInTheBoxSparesIgnoredAndHiddenFiles(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo .; printf '[run]\nhide = [".env"]\n' >boxbuild.toml; echo 'boxbuild.*' >>.git/info/exclude
echo KEY=committed >.env; echo a >a; git add .; git commit -qm files; echo KEY=the-real-one >.env
echo notes.local >$OUTSIDE/mine; git config --global core.excludesFile $OUTSIDE/mine; echo keep >notes.local
for r in own planted; do repo $r; echo $r >>.git/info/exclude; done
echo draft >$OUTSIDE/own-ignore; git -C own config core.excludesFile $OUTSIDE/own-ignore; echo keep >own/draft
echo private-key >$OUTSIDE/id_rsa; git -C planted config core.excludesFile $OUTSIDE/id_rsa`)
		stdout, stderr := box(`git status --porcelain; git diff; cat .env
echo b >>a; git stash -q; git stash pop -q; git commit -qam b
echo c >c; git add -A; git commit -qm c; echo d >d; git clean -fdq; git -C own clean -fdq
echo e >>a; git reset -q --hard; git switch -q --detach HEAD~2; git switch -q main
echo f >>a; /usr/bin/git commit -qam f; git status --porcelain; ! grep -r private-key /mnt`)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, "does not use "+h.outside+"/id_rsa")
		assert.Equal(t, ".env\na\nc\nKEY=committed\nKEY=the-real-one\nkeep\nkeep\n M .env",
			h.sh("git ls-tree --name-only HEAD; git show HEAD:.env; cat .env notes.local own/draft; git status --porcelain"))

		h.sh("git rm -q --cached .env; git commit -qm untrack")
		stdout, _ = box("git add -A; git status --porcelain; echo f >f; git stash -qu; git clean -fdxq")
		assert.Empty(t, stdout, "a hidden file is not added as an empty one")
		assert.Equal(t, "KEY=the-real-one", h.sh("cat .env"))
	})
}

func TestNoContentFilterIsSkipped(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo .; printf '*.bin filter=lfs\n*.global filter=global\n*.local filter=local\n*.up filter=up\n' >.gitattributes; git add .; git commit -qm filters
git config --global filter.global.clean 'encrypt --password hunter2'
git config filter.local.clean only-on-the-host; git config filter.up.clean 'tr a-z A-Z'`)
		stdout, stderr := box(`echo weights >model.bin; echo loud >a.up; git add .; git commit -qm model
rm model.bin a.up; git checkout -q .; cat model.bin a.up
for file in a.global a.local; do echo plain >$file; if git add $file; then echo added $file; fi; rm $file; done
! grep -r hunter2 /mnt`)
		assert.Equal(t, "weights\nLOUD\n", stdout)
		assert.Contains(t, stderr, "a.global needs a content filter")
		assert.Contains(t, stderr, "filter 'only-on-the-host' failed")
		oid := fmt.Sprintf("%x", sha256.Sum256([]byte("weights\n")))
		assert.Equal(t, "version https://git-lfs.github.com/spec/v1\noid sha256:"+oid+"\nsize 8\nweights",
			h.sh("git cat-file blob HEAD:model.bin; cat "+filepath.Join(".git/lfs/objects", oid[:2], oid[2:4], oid)))
	})
}

func TestCommitsAreNotSigned(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh("repo .; git config commit.gpgsign true; git config tag.gpgsign true")
		_, stderr := box("commit; git tag -m one v1")
		assert.Equal(t, 1, strings.Count(stderr, "are not signed"), stderr)
		assert.Equal(t, "2", h.sh("git rev-list --count v1"))
	})
}

func TestTheBoxHasItsOwnGitConfiguration(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo .; submodule lib $OUTSIDE/lib; git remote add old /nowhere; git branch a; git config branch.a.remote old
git config include.path ../team; git config -f team team.name blue`)
		config := h.sh("cat .git/config .git/modules/lib/config")
		stdout, stderr := box(`git branch -m a b; git config branch.b.remote; git branch -qD b; git branch -m main trunk
git init -q --bare /tmp/origin; git remote add origin /tmp/origin; git remote remove old; git remote
git push -qu origin trunk; git rev-parse --abbrev-ref @{upstream}
mkdir d; cd d; git config core.pager box-pager; cd ..; env -i PATH=$PATH git config core.pager; git config team.name
git -C lib config a.b inner; git -C lib config a.b; python3 -c 'import subprocess; subprocess.run(["git", "remote"])'`)
		assert.Equal(t, "old\norigin\norigin/trunk\nbox-pager\nblue\ninner\norigin\n", stdout)
		assert.Empty(t, stderr)
		assert.Equal(t, config, h.sh("cat .git/config .git/modules/lib/config"))
		assert.Equal(t, "* trunk", h.sh("git branch"))
	})
}

func TestARenamedBranchKeepsItsUpstream(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo $OUTSIDE/origin; git clone -q $OUTSIDE/origin .; chmod 600 .git/config
git branch -q --no-track again; GIT_COMMITTER_DATE='2020-01-01 00:00' git branch -m again earlier; git branch -qt again origin/main`)
		_, stderr := box(`git branch -m main step; git branch -m step 'main/"new'; git branch -qD again; git switch -q earlier; commit`)
		assert.Empty(t, stderr)
		assert.Equal(t, "earlier:\nmain/\"new:origin/main\n600", h.sh(`git branch --format='%(refname:short):%(upstream:short)'; stat -c %a .git/config`))
	})
}

func TestAWorktreeBesideItsBareRepository(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(`repo $OUTSIDE/source; git clone -q --bare $OUTSIDE/source .bare; echo 'gitdir: ./.bare' >.git; git worktree add -q main; git worktree add -q other`)
	for dir, script := range map[string]string{"/main": "commit; git gc -q", "": "cd main; commit"} {
		out := testbox.Run(t, gitHost{t: t, dir: h.dir + dir}.box("set -e; git worktree prune; "+script))
		require.Zero(t, out.Code, out.Stderr)
	}
	assert.Equal(t, "3\n1", h.sh("git -C main rev-list --count HEAD; git -C other rev-list --count HEAD"))
}

func TestAWorkspaceThatIsALinkedWorktree(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh(`repo $OUTSIDE/main; echo private >$OUTSIDE/main/untracked; git -C $OUTSIDE/main worktree add -qb side "$PWD"
git -C $OUTSIDE/main worktree add -q $OUTSIDE/other; [ $(id -u) != 0 ] || chown -R 1000:1000 $OUTSIDE/main`)
		const state = "cat .git $OUTSIDE/main/.git/config; git worktree list --porcelain | grep -v ^HEAD; ls $OUTSIDE/main/.git/hooks"
		before := h.sh(state)
		stdout, stderr := box(`echo a >a; git add a; git commit -qm 'from the box'; git config a.b c; git worktree prune; git gc -q
common=$(git rev-parse --git-common-dir); ls -A $common/..
for file in .git $common/config $common/commondir $common/hooks/pre-commit $common/worktrees/*/commondir $common/worktrees/*/gitdir; do
	if (echo x >>$file) 2>/dev/null; then echo wrote $file; fi
done`)
		assert.Equal(t, ".git\n", stdout)
		assert.Empty(t, stderr)
		assert.Equal(t, before, h.sh(state))
		assert.Equal(t, "from the box", h.sh("git status --porcelain; git -C $OUTSIDE/main log -1 --format=%s side; test ! -e $OUTSIDE/main/.git/commondir"))
	})
}

func TestAWorkspaceThatIsASubmodule(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(`repo $OUTSIDE/source; repo .; git -c protocol.file.allow=always submodule -q add $OUTSIDE/source lib; mkdir lib/sub; [ $(id -u) != 0 ] || chown -R 1000:1000 .`)
	const state = "cat lib/.git .git/modules/lib/config; ls .git/modules/lib/hooks"
	before := h.sh(state)
	out := testbox.Run(t, runIn(t, h.dir+"/lib", "-e", "GIT_USER_NAME=b", "-e", "GIT_USER_EMAIL=b@example.invalid", "sh", "-ec",
		`cd sub; echo a >a; git add a; git commit -qm 'from the box'; git config a.b c; git gc -q; git status --porcelain
git rev-parse --show-toplevel; own=$(git rev-parse --absolute-git-dir); ls -A $own/..
for file in ../.git $own/config $own/commondir $own/hooks/pre-commit; do
	if (echo x >>$file) 2>/dev/null; then echo wrote $file; fi
done`))
	assert.Equal(t, testbox.Outcome{Stdout: "/workspace\n.git\n"}, out)
	assert.Equal(t, before, h.sh(state))
	assert.Equal(t, "from the box", h.sh("git -C lib status --porcelain; git -C lib log -1 --format=%s; test ! -e .git/modules/lib/commondir"))
}

func TestASubmoduleWithWritableGitOrAReftable(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	box := func(dir, script string, flags ...string) string {
		t.Helper()
		out := testbox.Run(t, gitHost{t: t, dir: h.dir + dir}.box("set -e; "+script, flags...))
		require.Zero(t, out.Code, out.Stderr)
		return out.Stdout
	}
	// The host's git may be too old for a reftable.
	box("", `repo /tmp/source; repo .; for format in files reftable; do git -c protocol.file.allow=always submodule -q add --ref-format=$format /tmp/source deps/$format; done`, "--writable-git")
	const work = "mkdir -p sub; cd sub; echo a >>a; git add a; git commit -qm a; git gc -q; git status --porcelain; git rev-parse --show-toplevel; "
	assert.Equal(t, "/workspace\n", box("/deps/files", work+"git config a.b c", "--writable-git"))
	assert.Equal(t, "/workspace\n", box("/deps/reftable", work, "--writable-git"))
	assert.Equal(t, "/workspace\n", box("/deps/reftable", work+`own=$(git rev-parse --absolute-git-dir)
for file in ../.git $own/config $own/hooks/pre-commit $own/../new; do if (echo x >>$file) 2>/dev/null; then echo wrote $file; fi; done`))
	assert.Equal(t, "c", h.sh("git -C deps/files status --porcelain; git -C deps/files config a.b"))
	assert.Equal(t, "3\n", box("", "cd deps/reftable; git status --porcelain; git rev-list --count HEAD"))
}

func TestEveryOneOfManyRepositoriesIsGuarded(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh("for n in $(seq 210); do git init -q --template= r$n; done")
	assert.Equal(t, testbox.Outcome{}, testbox.Run(t, h.box(`for file in */.git/config; do [ ! -w $file ] || echo $file; done`)))
}

func TestWorktreesInsideTheWorkspace(t *testing.T) {
	inEachBox(t, func(t *testing.T, h gitHost, box func(string) (string, string)) {
		h.sh("repo .; git worktree add -q trees/host")
		box(`git worktree prune; (cd trees/host; commit; ! (echo x >.git) 2>/dev/null); git worktree add -q trees/box; cd trees/box; commit`)
		const count = "git worktree prune; for tree in host box; do git -C trees/$tree rev-list --count HEAD; done"
		assert.Equal(t, "2\n2", h.sh(count))
		stdout, _ := box(count)
		assert.Equal(t, "2\n2\n", stdout)
	})
}

// waitingBox starts a run that goes on with a script once the workspace has a file of this name.
func (h gitHost) waitingBox(name, script string, flags ...string) (*exec.Cmd, *strings.Builder) {
	cmd, stderr := h.box("echo ready; until [ -e "+name+" ]; do sleep 0.05; done; "+script, flags...), &strings.Builder{}
	cmd.Stderr = stderr
	// Other tests' runs would remove a killed run's box.
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+h.outside+"/state")
	startRun(h.t, cmd)
	return cmd, stderr
}

func TestTheGuardOutlivesAKilledRun(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh("repo .")
	first, _ := h.waitingBox("first", "if (echo ../c >.git/commondir); then echo wrote; else echo blocked; fi >r; mv r result")
	second, stderr := h.waitingBox("second", "true")
	killLeavingTheBox(t, first)
	_ = first.Wait()
	h.sh("touch second")
	require.NoError(t, second.Wait(), stderr.String())
	assert.Equal(t, "blocked", h.sh("touch first; timeout 120 sh -c 'until [ -e result ]; do sleep 0.05; done'; cat result"))

	third, stderr := h.waitingBox("first", "true")
	require.NoError(t, third.Wait(), stderr.String())
	assert.NoFileExists(t, h.dir+"/.git/commondir")
}
