package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

const (
	strictProject = "[run]\nnetwork = \"none\"\nhide = [\"/svc/secrets/\"]\n"
	// exposure prints what strictProject should have kept from the box.
	exposure = `find /workspace /mnt -name plans -exec cat {} +; [ $BOXBUILD_NETWORK = none ] || echo network`
)

// strictLaptop is a folder that holds the approved project app, which is a repository.
func strictLaptop(t *testing.T) (parent, app laptop) {
	parent = newLaptop(t, "app/boxbuild.toml", strictProject, "app/svc/secrets/plans", "secret\n", "app/svc/main.py", "",
		"app/workspace/test_own.py", "", "app/.env", "GIT_USER_NAME=Root\n", "app/.gitignore", ".env\n")
	app = parent.in("app")
	parent.own()
	app.must("trust")
	app.must("pins", "update")
	app.git("init")
	app.git("add", ".", ":!svc/secrets")
	app.git("commit", "-m", "first")
	return parent, app
}

// start leaves a run waiting, once its script has ended. The result ends the run.
func (l laptop) start(script string, flags ...string) (process *os.Process, end func()) {
	l.t.Helper()
	cmd := l.command(append(append([]string{"run"}, flags...), "sh", "-ec", script+"\necho ready; cat")...)
	input, err := cmd.StdinPipe()
	require.NoError(l.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(l.t, err)
	var said strings.Builder
	cmd.Stderr = &said
	require.NoError(l.t, cmd.Start())
	end = func() { _, _ = input.Close(), cmd.Wait() }
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		end()
		l.t.Fatal(line, said.String())
	}
	return cmd.Process, end
}

func TestTheProjectIsFoundFromAnywhereInIt(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	_, app := strictLaptop(t)
	svc := app.in("svc")
	assert.Equal(t, "/workspace", app.must("run", "sh", "-ec", "test -e boxbuild.toml; pwd; echo kept >~/.cache/state; mkdir svc/workspace svc/.git"))
	assert.Equal(t, "/workspace/svc\nkept\nRoot", svc.must("run", "sh", "-ec", "pwd; cat ~/.cache/state; git config user.name; "+exposure))
	require.NoError(t, os.RemoveAll(filepath.Join(svc.dir, ".git")))

	_, end := app.start("true")
	assert.Equal(t, "/workspace/svc", svc.must("shell", "pwd"))
	end()
	_, end = svc.start("true")
	assert.Equal(t, "/workspace", app.must("shell", "pwd"))
	end()

	// The clone lacks this folder, which is empty.
	assert.Equal(t, "/workspace/svc/workspace", svc.in("workspace").must("run", "--clone", "below", "sh", "-ec", "touch made; pwd; "+exposure))
	assert.Contains(t, svc.must("work", "diff", "below"), "svc/workspace/made")
	svc.must("work", "discard", "below", "--yes")

	app.write("boxbuild.toml", strictProject+"[env]\nWORD = \"one\"\n")
	svc.refuses(namesTrust, "pins", "list")
	svc.must("trust")
	svc.must("pins", "update")
	assert.Contains(t, app.read("boxbuild.lock"), "WORD")
	svc.refuses("apt:tree", "remove", "apt:tree")
	assert.NoFileExists(t, filepath.Join(svc.dir, "boxbuild.lock"))
}

func TestNothingThatABoxPlantsOrDeletesDropsARestriction(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	parent, app := strictLaptop(t)
	svc := app.in("svc")

	app.must("run", "sh", "-c", `printf '[run]\nnetwork = "open"\nhide = ["!secrets/", "!plans"]\n' >svc/boxbuild.toml`)
	svc.refuses(namesTrust, "run", "true")
	svc.must("trust")
	assert.Empty(t, svc.must("run", "--image", image, "sh", "-c", exposure), "the outer project's rules still hold")
	require.NoError(t, os.Remove(filepath.Join(svc.dir, "boxbuild.toml")))
	svc.must("trust")

	for _, script := range []string{"echo >app/boxbuild.toml", "echo '[[' >app/boxbuild.toml", "mv app/boxbuild.toml app/aside"} {
		assert.Empty(t, parent.must("run", "sh", "-c", script+"; "+exposure))
		assert.Empty(t, parent.must("run", "sh", "-c", exposure), script)
	}
	svc.refuses("was approved and is gone", "run", "true")
	svc.must("trust")
	assert.Equal(t, "secret\nnetwork", parent.must("run", "sh", "-c", exposure))

	// Nor need the file have been approved.
	app.write("boxbuild.toml", strictProject)
	assert.Empty(t, parent.must("run", "sh", "-c", "rm app/boxbuild.toml; "+exposure))
	assert.Empty(t, parent.must("run", "sh", "-c", exposure))
	app.must("trust")

	// Nor can a box move the project away from its record.
	parent.write("plain/boxbuild.toml", closedProject)
	parent.in("plain").must("trust")
	parent.must("run", "sh", "-ec", "mv plain moved; rm -f moved/boxbuild.toml")
	assert.Equal(t, "none", parent.in("moved").must("run", "printenv", "BOXBUILD_NETWORK"))
	parent.must("trust", "--file", "plain/boxbuild.toml")

	// A file above gets a box no more than it had.
	parent.must("run", "touch", "boxbuild.toml")
	app.refuses(namesTrust, "run", "true")
	assert.Equal(t, "/workspace/svc", app.must("run", "--file", "none", "ls", "-d", "/workspace/svc"))
}

func TestEveryRouteToAProjectKeepsItsRestrictions(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	parent, app := strictLaptop(t)
	app.write("other.toml", "[run]\nnetwork = \"open\"\n")
	app.must("trust", "--file", "other.toml")
	elsewhere := newLaptop(t)
	mounting := newLaptop(t, "boxbuild.toml", "[run]\nmounts = [\""+app.dir+"/svc:/mnt/svc:ro\"]\n")
	mounting.must("trust")

	for _, route := range []struct {
		from  laptop
		flags []string
	}{
		{app, []string{"--workspace", "svc"}},
		{app, []string{"--file", "none"}},
		{app, []string{"--file", "other.toml"}},
		{app, []string{"--file", "none", "--clone", "routed"}},
		{app.in("svc"), []string{"--workspace", "."}},
		{parent, nil},
		{elsewhere, []string{"--workspace", app.dir + "/svc"}},
		{mounting, nil},
	} {
		assert.Empty(t, route.from.must(append(append([]string{"run", "--image", image}, route.flags...), "sh", "-c", exposure)...), route.flags)
	}
	assert.Contains(t, testbox.Run(t, parent.command("run", "true")).Stderr, "app/boxbuild.toml restricts this box: network none")
	assert.Equal(t, "network", parent.must("run", "--network", "open", "sh", "-c", exposure))
	app.refuses("hides", "run", "--workspace", "svc/secrets", "true")

	for _, flags := range [][]string{{"--repo", "a=" + app.dir + "/svc", "--repo", "b=."}, {"--repo", "a=" + app.dir, "--clone"}} {
		func() {
			assert.Contains(t, elsewhere.must(append([]string{"sandbox", "create", "routed", "--json"}, flags...)...), `"network": "none"`)
			defer elsewhere.must("sandbox", "destroy", "routed")
			elsewhere.must("sandbox", "start", "routed")
			assert.Empty(t, elsewhere.must("sandbox", "exec", "routed", "--", "sh", "-c", exposure), flags)
		}()
	}

	engine, err := runtime.Connect(t.Context(), runtime.Options{Warn: func(string) {}})
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	var out strings.Builder
	_, err = engine.Run(t.Context(), runtime.RunOptions{
		Spec: runtime.Spec{Image: image}, Workspace: app.dir, Dir: "svc", Command: []string{"sh", "-c", "pwd; " + exposure}, Streams: runtime.Streams{Stdout: &out},
	})
	require.NoError(t, err)
	assert.Equal(t, "/workspace/svc\n", out.String())

	parent.git("init")
	parent.must("export", "devcontainer")
	assert.Regexp(t, `network_mode: "?none`, parent.read(".devcontainer/boxbuild.compose.yaml"))
	assert.Contains(t, parent.read(".devcontainer/boxbuild.compose.yaml"), "/workspace/app/svc/secrets")
	assert.NotContains(t, parent.git("status", "--short"), "devcontainer")
	parent.git("add", "--force", ".devcontainer")
	parent.refuses("git rm --cached", "export", "devcontainer")
}

func TestATrackedWorkspaceFolderIsPartOfTheRepository(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	l := newLaptop(t, "workspace/.gitkeep", "", "workspace/test_own.py", "")
	l.git("init")
	l.git("add", "workspace/.gitkeep")
	assert.Equal(t, "test_own.py", l.must("run", "ls"))
	l.git("add", "workspace")
	assert.Equal(t, "workspace", l.must("run", "ls"))
}

func TestAProjectsEnvFileIsPassedAndReadsNothingElse(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	l := newLaptop(t, "boxbuild.toml", "[run]\nenv-file = \"conf/box\"\n", "svc/main.py", "", ".env", "OPENCODE_API_KEY=key\nOTHER=mine\n")
	assert.Contains(t, l.must("trust"), "! now: env-file conf/box")
	l.refuses("conf/box does not exist", "run", "--image", image, "true")

	l.write("conf/box", "DB=postgres\nOPENCODE_API_KEY=\nSTOLEN=${OF_HOST}${OTHER}\nOF_HOST\n")
	cmd := l.in("svc").command("run", "--image", image, "sh", "-c", `echo "$DB,${OPENCODE_API_KEY:+key},$STOLEN,$OF_HOST,$OTHER"; cat ../conf/box ../.env`)
	cmd.Env = append(cmd.Env, "OF_HOST=secret")
	assert.Equal(t, "postgres,key,,,", testbox.Must(t, cmd))
	l.must("export", "devcontainer", "--image", image)
	assert.NotContains(t, l.read(".devcontainer/boxbuild.compose.yaml"), "postgres")

	require.NoError(t, os.Remove(filepath.Join(l.dir, "conf/box")))
	require.NoError(t, os.Symlink("../.env", filepath.Join(l.dir, "conf/box")))
	l.refuses("box is a symlink", "run", "--image", image, "true")
	require.NoError(t, os.RemoveAll(filepath.Join(l.dir, "conf")))
	require.NoError(t, os.Symlink(newLaptop(t, "box", "A=b\n").dir, filepath.Join(l.dir, "conf")))
	l.refuses("conf is a symlink", "run", "--image", image, "true")
}

func TestAnotherProjectAtThePathHasAStateOfItsOwn(t *testing.T) {
	t.Parallel()
	image := testbox.Image(t)
	top := newLaptop(t, "first/boxbuild.toml", "[run]\nprivate = [\"data\"]\n", "second/boxbuild.toml", "[run]\nprivate = [\"data\"]\n")
	for _, name := range []string{"first", "second"} {
		top.in(name).git("init")
		top.in(name).git("add", ".")
		top.in(name).git("commit", "-m", name)
	}
	app := top.in("app")
	clone := func(name string) {
		require.NoError(t, os.RemoveAll(app.dir))
		top.git("clone", name, "app")
	}
	// visit returns what earlier visits left.
	visit := func(word string) string {
		return strings.Join(strings.Fields(app.must("run", "--image", image, "sh", "-c", `for f in ~/.cache/log data/log; do touch $f; cat $f; echo $0 >>$f; done`, word)), " ")
	}
	clone("first")
	app.must("trust")
	visit("a")
	clone("first")
	assert.Equal(t, "a a", visit("b"), "the same repository keeps its state")

	app.must("run", "--image", image, "--clone", "task", "true")

	clone("second")
	app.refuses("approved for another project", "run", "--image", image, "true")
	app.must("trust")
	assert.Empty(t, visit("c"))
	app.refuses("the login of an earlier project", "run", "--image", image, "--clone", "task", "true")
	app.must("work", "discard", "--yes", "task")
	app.must("run", "--image", image, "--writable-git", "sh", "-ec", "mv .git old; git init -q; git remote add origin ../third")
	assert.Equal(t, "c c", visit("d"), "a box cannot lose it")

	clone("first")
	app.must("trust")
	assert.Equal(t, "a b a b", visit("e"))

	engine, err := runtime.Connect(t.Context(), runtime.Options{})
	require.NoError(t, err)
	defer func() { _ = engine.Close() }()
	volumes, err := engine.StateVolumes(t.Context(), app.dir)
	require.NoError(t, err)
	assert.Len(t, volumes, 4)
	require.NoError(t, engine.RemoveState(t.Context(), app.dir))
	assert.Empty(t, visit("f"))
}
