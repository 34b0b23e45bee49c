package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/fakeengine"
	"boxbuild/runtime"
)

// A cloner has a repository with the files a and b, and records of their own.
type cloner struct {
	gitHost
	state string
	env   []string
}

func newCloner(t *testing.T) cloner {
	c := cloner{gitHost: newGitHost(t), state: t.TempDir()}
	c.env = []string{"XDG_STATE_HOME=" + c.state, "GIT_CONFIG_GLOBAL=" + c.outside + "/gitconfig"}
	c.sh("repo .; echo a >a; echo b >b; echo ignored >.gitignore; git add .; commit")
	return c
}

// with returns the same user with further variables.
func (c cloner) with(env ...string) cloner {
	c.env = slices.Concat(c.env, env)
	return c
}

func (c cloner) boxbuild(args ...string) *exec.Cmd {
	cmd := testbox.Command(c.t, args...)
	cmd.Dir, cmd.Env = c.dir, append(cmd.Env, c.env...)
	return cmd
}

func (c cloner) in(name, script string, flags ...string) *exec.Cmd {
	return c.boxbuild(slices.Concat([]string{"run", "--clone", name}, flags, []string{"sh", "-ec", gitPrelude + script})...)
}

func (c cloner) must(args ...string) string {
	c.t.Helper()
	return testbox.Must(c.t, c.boxbuild(args...))
}

func (c cloner) fails(code int, args ...string) string {
	c.t.Helper()
	out := testbox.Run(c.t, c.boxbuild(args...))
	assert.Equal(c.t, code, out.Code, out.Stderr)
	return out.Stdout + out.Stderr
}

func (c cloner) list() (all []runtime.Work) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.must("work", "list", "--json")), &all))
	return all
}

func TestACloneIsPrivateUntilItIsApplied(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	c.sh("echo mine >>b; echo x >ignored; echo KEY=1 >.env")
	settings := c.sh("cat .git/config")

	cmd := c.in("one", `echo ready; read -r _; ls -A; git status -s
echo work >a; git commit -qm 'The agent was here' a
printf '\033]0;title\007\n' >escape; echo '[run]' >boxbuild.toml; echo true >.envrc
hook .git/hooks/post-merge; git config alias.mine status`)
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output := startRun(t, cmd)
	for _, m := range runContainers(t, runEngine(t), c.dir)[0].Mounts {
		assert.NotContains(t, m.Source, c.dir)
	}
	assert.True(t, c.list()[0].Running)
	assert.Contains(t, c.fails(1, "work", "discard", "one", "--yes"), "a box is using the clone one")
	_, _ = fmt.Fprintln(input)
	seen, _ := output.ReadString(0)
	require.NoError(t, cmd.Wait())
	assert.Equal(t, ".git\n.gitignore\na\nb\n M b\n", seen)
	assert.Equal(t, "work\nstatus", testbox.Must(t, c.in("one", "cat a; git config alias.mine")), "the same name continues")
	assert.Equal(t, "a", c.sh("cat a"))

	assert.Regexp(t, `one +[0-9a-f]{7} main +1 commit, 4 files, \+4 -1 +unapplied +no`, c.must("work", "list"))
	diff := testbox.Run(t, c.boxbuild("work", "diff", "one"))
	assert.Contains(t, diff.Stdout, "-a\n+work\n")
	assert.Contains(t, diff.Stdout, "title")
	assert.NotRegexp(t, "[\x1b\a]|mine", diff.Stdout)
	assert.Regexp(t, `\.envrc: direnv.*\n +boxbuild\.toml: `, diff.Stderr)
	assert.Regexp(t, `added +escape +\+1 -0`, c.must("work", "diff", "one", "--stat"))
	assert.Contains(t, c.must("work", "diff", "one", "--json"), `"patch": "diff --git`)

	assert.Contains(t, c.fails(1, "work", "discard", "one"), "never applied")
	assert.Contains(t, c.fails(1, "reset", "all"), "the clone one stays")
	assert.Contains(t, c.must("work", "apply", "one", "--branch", "agent/one", "--json"), `"outcome": "new-branch"`)
	assert.Contains(t, c.fails(0, "work", "apply", "one"), "boxbuild.toml: ")
	assert.Equal(t, "work\nThe agent was here\n M b\n?? .env", c.sh("cat a; git log -1 --format=%s HEAD^; git status -s; test ! -e .git/hooks/post-merge"))
	assert.Equal(t, settings, c.sh("cat .git/config"))
	assert.Equal(t, runtime.WorkApplied, c.list()[0].Status)

	assert.Equal(t, "one: discarded", c.must("work", "discard", "one"))
	assert.Empty(t, c.list())
	assert.Empty(t, c.sh("git for-each-ref 'refs/boxbuild*'; docker volume ls -qf label=boxbuild.clone.repository=$PWD"))
}

func TestMistakesWithClonesNameTheFix(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	c.sh("mkdir part; echo >part/x")
	assert.Contains(t, c.fails(2, "run", "--clone", "", "true"), "needs a NAME")
	assert.Contains(t, c.fails(125, "run", "--clone", "../x", "true"), "cannot name a clone")
	assert.Contains(t, c.fails(125, "run", "--clone", "x", "--workspace", "part", "true"), "only a part of the repository")
	assert.Contains(t, c.fails(125, "run", "--clone", "x", "--workspace", testbox.Workspace(t), "true"), "git init")
	assert.Contains(t, c.fails(1, "work", "diff", "x"), "has no clone named x")
	c.sh("submodule lib $OUTSIDE/lib")
	assert.Contains(t, c.fails(125, "run", "--clone", "x", "true"), `submodules, and this repository has "lib"`)
	assert.Empty(t, c.list())
}

func TestASandboxKeepsItsUnappliedWork(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	t.Cleanup(func() {
		cmd := exec.Command(testbox.Binary(t), "sandbox", "destroy", "shop")
		cmd.Env = append(os.Environ(), c.env...)
		testbox.Must(t, cmd)
	})
	live := func(script string) string {
		c.must("sandbox", "create", "shop", "--clone")
		c.must("sandbox", "start", "shop")
		return c.must("sandbox", "exec", "--in-repo", "shop", "sh", "-ec", script)
	}
	live("echo work >a; git worktree add -q ../fix; echo more >../fix/b")
	assert.Regexp(t, "uncommitted files in the worktree /workspace/fix.* --discard-work", c.fails(1, "sandbox", "destroy", "shop"))
	c.must("sandbox", "start", "shop")
	c.must("sandbox", "exec", "shop", "sh", "-ec", "grep more /workspace/fix/b; git -C /workspace/fix restore b")
	assert.Contains(t, c.fails(0, "sandbox", "destroy", "shop"), "never applied")
	assert.Equal(t, "work", live("cat a"))
	c.must("work", "apply", "shop")
	c.must("sandbox", "destroy", "shop")
	assert.Equal(t, "work", c.sh("cat a"))
	assert.Empty(t, c.list())
}

func TestIgnoredFilesGoOnlyWithConsent(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	testbox.Must(t, c.in("one", "echo work >a; echo data >ignored; python3 -m venv --without-pip env; echo env >>.git/info/exclude"))
	assert.Contains(t, c.fails(0, "work", "apply", "one"), "the ignored file ignored.")
	assert.Regexp(t, `(?s) applied .*the ignored file ignored\n`, c.fails(0, "work", "list"))
	assert.Contains(t, c.fails(1, "reset", "all"), "the clone one stays")

	discard := c.boxbuild("work", "discard", "one")
	answer, err := discard.StdinPipe()
	require.NoError(t, err)
	question, err := discard.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, discard.Start())
	asked, _ := bufio.NewReader(question).ReadString('?')
	assert.Contains(t, asked, "never applied: the ignored file ignored\n")
	assert.Contains(t, c.fails(125, "run", "--clone", "one", "touch", "late"), "waiting for an answer")
	_, _ = fmt.Fprintln(answer, "y")
	require.NoError(t, discard.Wait())
	assert.Empty(t, c.list())
}

func TestTwentyClonesAtOnce(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	each := func(command func(name string) *exec.Cmd) {
		var all sync.WaitGroup
		for i := range 20 {
			cmd := command(fmt.Sprint("n", i))
			all.Go(func() {
				out, err := cmd.CombinedOutput()
				assert.NoError(t, err, "%s", out)
			})
		}
		all.Wait()
	}
	each(func(name string) *exec.Cmd { return c.in(name, "echo >"+name) })
	each(func(name string) *exec.Cmd { return c.boxbuild("work", "apply", name) })
	assert.Equal(t, "20", c.sh("git ls-files 'n*' | wc -l; git status -s"))
}

func TestAKillLeavesBothSidesWhole(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	c.sh("mkdir many; cd many; seq 2000 | xargs touch; git add .; commit")
	killAt := func(cmd *exec.Cmd, moment string) {
		require.NoError(t, cmd.Start())
		require.Eventually(t, func() bool {
			found, _ := filepath.Glob(moment)
			return len(found) > 0
		}, 2*time.Minute, time.Millisecond)
		require.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	// A lease shows that the box which fills the clone has been asked for.
	killAt(c.in("x", "true"), c.state+"/boxbuild/runs-v1/*/boxbuild-run-*")
	assert.Equal(t, "2000", testbox.Must(t, c.in("x", "ls many | wc -l; git status -s; git mv many moved")))

	killAt(c.boxbuild("work", "apply", "x"), c.dir+"/moved")
	require.Eventually(t, func() bool {
		out, _ := c.command("git ls-tree --name-only HEAD; git --no-optional-locks status -s").Output()
		return strings.HasSuffix(string(out), "b\nmoved\n")
	}, time.Minute, 100*time.Millisecond, "git finishes alone")
	assert.Equal(t, runtime.WorkApplied, c.list()[0].Status)
	c.sh("git fsck --strict")
}

func TestAContainerThatIsMadeAfterItsRunWasKilledIsRemoved(t *testing.T) {
	t.Parallel()
	asked := make(chan container.CreateRequest, 1)
	var first atomic.Bool
	proxy := fakeengine.StartProxy(t, fakeengine.Disguise{Create: func(request *container.CreateRequest) {
		if !first.Swap(true) {
			asked <- *request
			<-t.Context().Done()
		}
	}})
	c := newCloner(t).with("DOCKER_HOST=" + proxy.Host)
	records := func(pattern string) []string {
		found, _ := filepath.Glob(c.state + "/boxbuild/runs-v1/*/" + pattern)
		return found
	}
	victim := c.in("x", "true")
	require.NoError(t, victim.Start())
	request := <-asked
	require.NoError(t, victim.Process.Kill())
	_ = victim.Wait()
	leases := records("boxbuild-run-*")
	require.Len(t, leases, 1)

	// An engine gives a container its volumes before it answers to the container's name.
	engine := runEngine(t)
	made, err := engine.ContainerCreate(t.Context(), client.ContainerCreateOptions{Config: request.Config, HostConfig: request.HostConfig})
	require.NoError(t, err)
	next := c.in("x", "cat a")
	var output testbox.Buffer
	next.Stdout, next.Stderr = &output, &output
	require.NoError(t, next.Start())
	assert.Eventually(t, func() bool { return !files.Exists(leases[0]) }, time.Minute, 10*time.Millisecond)
	_, err = engine.ContainerRename(t.Context(), made.ID, client.ContainerRenameOptions{NewName: filepath.Base(leases[0])})
	require.NoError(t, err)

	assert.NoError(t, next.Wait(), &output)
	_, err = engine.ContainerInspect(t.Context(), made.ID, client.ContainerInspectOptions{})
	assert.True(t, errdefs.IsNotFound(err), "the killed run's container: %v", err)
	assert.Empty(t, records("*"))
}

func TestARefusedBoxNeitherMakesACloneNorDiscardsOne(t *testing.T) {
	t.Parallel()
	c := newCloner(t)
	testbox.Must(t, c.in("w", "echo login >~/.local/state/kept"))

	refused := []string{"--network", "none", "-p", "18099"}
	assert.Contains(t, c.fails(2, append([]string{"sandbox", "create", "w", "--clone"}, refused...)...), "cannot work with")
	assert.Contains(t, c.fails(125, slices.Concat([]string{"run", "--clone", "new"}, refused, []string{"true"})...), "cannot work with")
	assert.Len(t, c.list(), 1)
	assert.Equal(t, "login", testbox.Must(t, c.in("w", "cat ~/.local/state/kept")))
	c.must("work", "discard", "w")
}
