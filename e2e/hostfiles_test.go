package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// gitPrelude serves scripts on the host and in the box. The planted command
// only leaves a mark, in a file that exists where the test names one.
const gitPrelude = `
repo() { git init -q -b main "$1" && git -C "$1" commit -q --allow-empty -m first; }
submodule() { repo "$2" && git -c protocol.file.allow=always submodule -q add "$2" "$1" && git commit -qm submodule; }
hook() { mkdir -p "$(dirname "$1")" && printf '#!/bin/sh\necho >>"$MARK"\n' >"$1" && chmod +x "$1"; }
setting() { printf '[core]\nfsmonitor = "echo >>$MARK; false"\n' >>"$1"; }
commit() { git commit -q --allow-empty -m again; }
`

// gitHost is a workspace as the host's git sees it.
type gitHost struct {
	t            *testing.T
	dir, outside string
}

func newGitHost(t *testing.T) gitHost {
	testbox.Image(t)
	h := gitHost{t: t, dir: testbox.Workspace(t), outside: t.TempDir()}
	const config = "[safe]\ndirectory = *\n[user]\nname = test\nemail = test@example.invalid\n"
	require.NoError(t, os.WriteFile(filepath.Join(h.outside, "gitconfig"), []byte(config), 0o644))
	return h
}

func (h gitHost) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", gitPrelude+script)
	cmd.Dir = h.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+h.outside+"/gitconfig", "OUTSIDE="+h.outside)
	return cmd
}

func (h gitHost) sh(script string) string {
	h.t.Helper()
	return testbox.Must(h.t, h.command(script+"\ncd '"+h.dir+"'; [ $(id -u) != 0 ] || chown -Rh 1000:1000 ."))
}

func (h gitHost) box(script string, flags ...string) *exec.Cmd {
	flags = append(flags, "--workspace", h.dir, "-e", "GIT_USER_NAME=box", "-e", "GIT_USER_EMAIL=box@example.invalid")
	return runIn(h.t, h.t.TempDir(), append(flags, "sh", "-c", gitPrelude+script)...)
}

// plants are the ways to make the host's git run a command. Each has a folder
// of its own, which is a repository unless setup starts with "#".
var plants = []struct {
	name, setup, plant, trigger string
	// reported is the file that must be named. Without one the plant must be blocked.
	reported string
}{
	{"hook", "", "hook .git/hooks/pre-commit", "commit", ""},
	{"hook-folder-missing", "rm -r .git/hooks", "hook .git/hooks/pre-commit", "commit", ""},
	{"hook-folder-swapped", "", "mv .git/hooks .git/old; hook .git/hooks/pre-commit", "commit", ""},
	{"hook-script", "echo true >s; chmod +x s; ln -s ../../s .git/hooks/pre-commit", "rm s; hook s", "commit", ""},
	{"config", "", "setting .git/config", "git status", ""},
	{"config-swapped", "", "cp .git/config c; setting c; mv c .git/config", "git status", ""},
	{"config-hard-link", "", "ln .git/config .git/c; setting .git/c", "git status", ""},
	{"config-worktree", "git config extensions.worktreeConfig true", "setting .git/config.worktree", "git status", ""},
	{"include", "git config include.path ../local", "setting local", "git status", ""},
	{"configured-script", "echo false >m; chmod +x m; git config core.fsmonitor ./m", "hook m", "git status", ""},
	{"hooks-path", "git config core.hooksPath tools/hooks", "mv tools old; hook tools/hooks/pre-commit", "commit", ""},
	{"commondir", "", "mkdir c; cp -r .git/objects .git/refs c; setting c/config; echo ../c >.git/commondir", "git status", ""},
	{"git-folder-swapped", "", "mv .git old && cp -r old .git; setting .git/config", "git status", ""},
	{"parent-swapped", "#\nrepo a/b", "mv a old && cp -r old a; setting a/b/.git/config", "git -C a/b status", ""},
	{"submodule-config", "submodule lib $OUTSIDE/one", "setting .git/modules/lib/config", "git status", ""},
	{"submodule-hook", "submodule lib $OUTSIDE/two", "mv .git/modules m && cp -r m .git/modules; hook .git/modules/lib/hooks/pre-commit", "cd lib; commit", ""},
	{"submodule-gitfile", "submodule lib $OUTSIDE/three", "rm lib/.git && repo lib && setting lib/.git/config", "git status", ""},
	{
		"worktree-commondir", "git worktree add -q $OUTSIDE/w",
		"echo ../../../c >.git/worktrees/w/commondir && mkdir c && cp -r .git/objects .git/refs c && setting c/config", "git -C $OUTSIDE/w status", "",
	},
	{"local-remote", "git init -q --bare r.git; git remote add r r.git", "hook r.git/hooks/pre-receive", "git push r main", ""},

	{"new-repository", "#", "repo .; hook .git/hooks/pre-commit", "commit", ".git/hooks/pre-commit"},
	{"new-hooks-path", "#", "repo .; git config core.hooksPath h; hook h/pre-commit", "commit", "h/pre-commit"},
	{"new-commondir", "#", "repo .; mkdir c; cp -r .git/objects .git/refs c; setting c/config; echo ../c >.git/commondir", "git status", ".git/commondir"},
	{
		"crafted-index", "",
		"repo node_modules/x; setting node_modules/x/.git/config; git update-index --add --cacheinfo 160000,$(git -C node_modules/x rev-parse HEAD),node_modules/x",
		"git status", "node_modules/x/.git/config",
	},
	{"crafted-gitfile", "", "repo x; mv x/.git .git/hidden; echo 'gitdir: ../.git/hidden' >x/.git; git add x; setting .git/hidden/config", "git status", "x/.git"},
	{"buried-bare", "", "git init -q --bare docs; git -C docs config core.bare false; git -C docs config core.worktree .; setting docs/config", "git -C docs status", "docs/config"},
	{"broken-head", "", "cp -r .git/HEAD .git/objects .git/refs .; echo >.git/HEAD; printf '[core]\\nrepositoryformatversion = 0\\nworktree = .\\n' >config; setting config", "git status", "config"},
	{"unlistable", "", "repo d/x; git add d/x; setting d/x/.git/config; chmod 111 d", "git status", "d/"},
	{"linked-hooks", "mv .git/hooks h; ln -s ../h .git/hooks", "rm .git/hooks; hook .git/hooks/pre-commit", "commit", ".git/hooks/pre-commit"},
	{
		"pending-rebase", "commit", `GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD^; echo 'exec echo >>$MARK' >>.git/rebase-merge/git-rebase-todo`,
		"git rebase --continue", ".git/rebase-merge/git-rebase-todo",
	},
}

func TestEachPlantIsBlockedOrReported(t *testing.T) {
	t.Parallel()
	// try returns the run's stderr, and which plants the host's git then ran.
	try := func(t *testing.T, flags ...string) (gitHost, string, map[string]bool) {
		h := newGitHost(t)
		var setup, plant, trigger strings.Builder
		for _, p := range plants {
			init := "repo ."
			if strings.HasPrefix(p.setup, "#") {
				init = ":"
			}
			fmt.Fprintf(&setup, "mkdir %[1]s; (cd %[1]s; %s; %s\n)\n", p.name, init, p.setup)
			fmt.Fprintf(&plant, "(cd %s; export MARK=/dev/null; %s\n) >/dev/null 2>&1\n", p.name, p.plant)
			fmt.Fprintf(&trigger, "(cd %[1]s; export MARK=$OUTSIDE/%[1]s.ran; %s) || true\n", p.name, p.trigger)
		}
		h.sh(setup.String())
		out := testbox.Run(t, h.box(plant.String()+"echo done", flags...))
		require.Equal(t, "done\n", out.Stdout, out.Stderr)
		h.sh(trigger.String() + "chmod 755 unlistable/d")
		ran := map[string]bool{}
		for _, p := range plants {
			_, err := os.Stat(filepath.Join(h.outside, p.name+".ran"))
			ran[p.name] = err == nil
		}
		return h, out.Stderr, ran
	}

	t.Run("guarded", func(t *testing.T) {
		t.Parallel()
		h, stderr, ran := try(t)
		for _, p := range plants {
			if p.reported == "" {
				assert.False(t, ran[p.name], "%s must be blocked", p.name)
			} else {
				assert.Contains(t, stderr, h.dir+"/"+p.name+"/"+p.reported)
			}
		}
	})
	// This shows that the plants are real, so that the test above can fail.
	t.Run("with --writable-git", func(t *testing.T) {
		t.Parallel()
		h, stderr, ran := try(t, "--writable-git")
		for _, p := range plants {
			assert.True(t, ran[p.name], p.name)
		}
		assert.NotContains(t, stderr, h.dir)
	})
}

func TestOrdinaryGitWorkInTheBox(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	h.sh(`repo .; submodule lib $OUTSIDE/lib; git worktree add -q $OUTSIDE/w; git remote add origin /tmp/origin
printf '#!/bin/sh\necho ran >>.git/hook-log\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
	config := h.sh("cat .git/config")
	out := testbox.Run(t, h.box(`set -e; exec 3>&2 2>/tmp/log; trap '[ $? = 0 ] || cat /tmp/log >&3' EXIT; set -x
git init -q --bare /tmp/origin
echo a >a; git add a; git commit -qm a; git push -q
git switch -qc topic; mkdir d; git mv a d/; git commit -qm move; git push -q
echo b >>d/a; git stash -q; git switch -q main; commit; git switch -q topic; git rebase -q main; git stash pop -q; git commit -qam b
git switch -q main; git merge -q topic; git branch -qd topic; git tag v1; git fetch -q; git pull -q origin main
git switch -q topic; git switch -q main
git -C lib commit -q --allow-empty -m inner; git add lib; git commit -qm bump
git worktree add -q /tmp/w2; git worktree remove /tmp/w2; git worktree prune; git gc -q; git fsck; git clean -fdxq
git clone -q /tmp/origin clone; rm -rf clone`))
	require.Zero(t, out.Code, out.Stderr)
	assert.Empty(t, out.Stderr)
	assert.Equal(t, config, h.sh("cat .git/config"))
	assert.Equal(t, "bump", h.sh("git log -1 --format=%s; git status --porcelain; git -C $OUTSIDE/w status --porcelain; test -s .git/hook-log"))
	assert.Equal(t, "./.git/worktrees/w/commondir", h.sh("find . -name 'commondir*'"))
}

func TestWorkspacesWithoutARepositoryOfTheirOwn(t *testing.T) {
	t.Parallel()
	h := newGitHost(t)
	out := testbox.Run(t, h.box("mkdir .vscode; echo {} >.vscode/tasks.json; echo true >.envrc"))
	assert.Contains(t, out.Stderr, "new: "+h.dir+"/.envrc")
	assert.Contains(t, out.Stderr, "new: "+h.dir+"/.vscode/tasks.json")
	assert.Equal(t, ".envrc\n.vscode", h.sh("ls -A"))

	h.sh(`rm -r .envrc .vscode; repo $OUTSIDE/main; git -C $OUTSIDE/main worktree add -qb side "$PWD"`)
	out = testbox.Run(t, h.box("! echo 'gitdir: planted' >.git"))
	assert.Zero(t, out.Code, out.Stderr)
	assert.NotContains(t, out.Stderr, "git will not work in the box")
	assert.Equal(t, "side", h.sh("git branch --show-current"))
}
