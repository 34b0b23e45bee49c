package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/internal/testbox/mockmodel"
)

// withHostVenv gives dir a real venv of the host's, and returns a check that it is as it was.
func withHostVenv(t *testing.T, dir string) (untouched func()) {
	testbox.Must(t, exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(dir, ".venv")))
	// Its owner is the box's user, who could therefore harm it.
	testbox.Must(t, exec.Command("chown", "-Rh", fmt.Sprint(ownerOfFile(t, dir)), filepath.Join(dir, ".venv")))
	list := func() string { return testbox.Must(t, exec.Command("ls", "-lRi", filepath.Join(dir, ".venv"))) }
	before := list()
	return func() { assert.Equal(t, before, list()) }
}

func ownerOfFile(t *testing.T, file string) uint32 {
	info, err := os.Lstat(file)
	require.NoError(t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func TestTheHostsVenvIsCoveredWithNoSetting(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := team{t, testbox.Workspace(t)}
	untouched := withHostVenv(t, p.dir)
	p.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n")
	p.must("run", "--network", "none", "sh", "-ec", `
		test -z "$(ls -A .venv)"
		uv sync; uv venv --clear; python3 -m venv --without-pip --clear .venv
		mkdir other; rm -rf .venv/ other missing; test ! -e other; test -z "$(ls -A .venv)"
		uv sync; bash -lc 'rm -r /workspace/.venv'
		uv sync; git init -q; git clean -fdxq .venv; test -z "$(ls -A .venv)"; rm -rf .git
		setup.sh project; touch .venv/mine
		/usr/bin/python3 -m venv --without-pip boxes`)
	assert.Equal(t, "/workspace/.venv", p.must("run", "sh", "-ec", `test -e .venv/mine; test -e boxes/pyvenv.cfg; python -c 'import sys; print(sys.prefix)'`))
	assert.FileExists(t, filepath.Join(p.dir, "boxes/pyvenv.cfg"))
	assert.Empty(t, p.must("run", "--user", "4321", "sh", "-ec", "ls -A .venv; touch .venv/theirs"))

	assert.Contains(t, p.must("reset", "venv", "--yes"), "private .venv")
	assert.Empty(t, p.must("run", "ls", "-A", ".venv"))
	untouched()
}

func TestPrivateFoldersAreTheBoxsOwn(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := newTeam(t, "[run]\nprivate = ['node_modules', 'web/build', '~/.cargo']\nhide = ['*.pem']\n")
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, "node_modules"), 0o755))
	p.write("node_modules/host.pem", "kept")
	const visit = `for d in node_modules web/build $CARGO_HOME; do echo >>$d/visits; cat $d/* | wc -l; ls $d; done | xargs; echo $CARGO_HOME`
	p.must("run", "sh", "-ec", visit)
	assert.Equal(t, "2 visits 2 visits 2 visits\n/home/box/.cargo", p.must("run", "sh", "-ec", visit))
	assert.Equal(t, "kept", p.read("node_modules/host.pem"))
	for _, made := range []string{"web", "web/build"} {
		assert.Equal(t, ownerOfFile(t, p.dir), ownerOfFile(t, filepath.Join(p.dir, made)))
	}

	outside := t.TempDir()
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, "web")))
	require.NoError(t, os.Symlink(outside, filepath.Join(p.dir, "web")))
	assert.Contains(t, p.run("run", "true").Stderr, "web is a symlink")
	assert.NoDirExists(t, filepath.Join(outside, "build"))
	p.write("boxbuild.toml", "[run]\nprivate = ['../up']\n")
	assert.Regexp(t, `boxbuild.toml:2.*cannot be private`, p.run("run", "true").Stderr)
}

func TestEveryMemberOfALargeMonorepoHasItsPrivateFolder(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := newTeam(t, "[run]\nprivate = ['**/node_modules']\n"+
		"[[setup]]\nrun = 'for f in package.json packages/*/package.json; do [ ! -e $f ] || echo box >$(dirname $f)/node_modules/which; done'\n")
	p.write("package.json", "{}")
	// These members appear while a box runs, and the next one sets them up.
	p.must("run", "sh", "-ec", `for n in $(seq 100); do mkdir -p packages/$n; echo {} >packages/$n/package.json; done
mkdir packages/docs packages/99/node_modules; echo host >packages/99/node_modules/which`)
	assert.Equal(t, "99 box", p.must("run", "sh", "-ec", `rm -rf packages/98/node_modules; cat packages/*/node_modules/which | uniq -c | xargs`))
	assert.Equal(t, "host\n", p.read("packages/99/node_modules/which"))
	assert.NoFileExists(t, filepath.Join(p.dir, "packages/1/node_modules/which"))
	assert.NoDirExists(t, filepath.Join(p.dir, "packages/docs/node_modules"))
}

func TestASandboxHasItsOwnVenvAndStartsInItsRepository(t *testing.T) {
	t.Parallel()
	u, repo := newSandboxUser(t), testbox.Workspace(t)
	untouched := withHostVenv(t, repo)
	box := u.up("own", "--repo", "api="+repo)
	assert.Equal(t, "/workspace", u.must("exec", "own", "pwd"))
	assert.Equal(t, "/workspace/api", u.must("exec", "--in-repo", "own", "sh", "-ec", "rm -rf .venv; uv venv -q; touch .venv/mine; pwd"))
	untouched()

	u.must("stop", "own")
	require.NoError(t, os.RemoveAll(filepath.Join(repo, ".venv")))
	u.must("start", "own")
	u.sh("own", "test -e api/.venv/mine")
	assert.Equal(t, ownerOfFile(t, repo), ownerOfFile(t, filepath.Join(repo, ".venv")))

	u.must("destroy", "own")
	u.assertNoVolumesOf(box)
}

func TestInstalledToolsLastUnderTheReadOnlyHome(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := team{t, testbox.Workspace(t)}
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/home")))
	p.must("run", "sh", "-ec", "sh tools.sh uv; cp ~/.local/bin/by-uv ~/.local/bin/jq")
	assert.Equal(t, "by-uv\nby-uv\n/usr/bin/jq\nread-only", p.must("run", "sh", "-ec", "by-uv; bash -lc by-uv; command -v jq; touch ~/x || echo read-only"))
	assert.Equal(t, "by-uv", p.must("run", "sh", "-ec", `test -z "$GOBIN"; $GOPATH/bin/by-uv`), "go installs to the same folder")
	assert.Equal(t, "42", p.must("run", "sh", "-ec", "echo 'select 6 * 6' >q; vi -es -c 's/6$/7/' -c wq q; sqlite3 <q"))
}

func TestTheAgentIsToldWhatTheBoxHas(t *testing.T) {
	t.Parallel()
	dir := testbox.Workspace(t)
	withHostVenv(t, dir)
	model := mockmodel.Start(t, mockmodel.Options{Script: []mockmodel.Step{mockmodel.Say("Done.")}})
	testbox.Must(t, runIn(t, dir, append(model.Flags(), "opencode", "run", "hello")...))
	for _, words := range []string{"boxbuild add apt:", "cover any that the host has: /workspace/.venv", "boxbuild allow"} {
		assert.True(t, model.Heard("system", words), words)
	}
	for mode, words := range map[string]string{"none": "There is no network", "open": "The network is open"} {
		assert.Contains(t, testbox.Must(t, runIn(t, dir, "--network", mode, "cat", "/tmp/.boxbuild-notes.md")), words)
	}
}

// greeter speaks first, as MySQL does, and then echoes.
func greeter(t *testing.T) (port string) {
	listener := serveTCP(t, "127.0.0.1", func(conn net.Conn) { _, _ = io.Copy(conn, io.MultiReader(strings.NewReader("hello\n"), conn)) })
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func TestAPlainClientReachesOnlyAnAllowedPort(t *testing.T) {
	t.Parallel()
	allowed, other, log := greeter(t), greeter(t), filepath.Join(t.TempDir(), "log")
	const talk = `talk() (exec 3<>/dev/tcp/host.docker.internal/$1 && read -r a <&3 && echo ping >&3 && read -r b <&3 && echo $a $b); talk $1; talk $2 || echo refused`
	out := testbox.Must(t, egressRun(t, testbox.Workspace(t), "--allow", "localhost:"+allowed, "--egress-log", log, "bash", "-c", talk, "-", allowed, other))
	assert.Equal(t, "hello ping\nrefused", out)
	lines, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Regexp(t, `^\{"v":1,.*"kind":"tcp","target":"host.docker.internal:`+allowed+`","verdict":"allowed","sent":5,"received":11,`, string(lines))
}

func TestBoxesJoinANetworkAndTakeASecondShell(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	engine, network := runEngine(t), "boxbuild-test-"+strings.ToLower(rand.Text()[:8])
	_, err := engine.NetworkCreate(t.Context(), network, client.NetworkCreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := engine.NetworkRemove(context.Background(), network, client.NetworkRemoveOptions{})
		assert.NoError(t, err)
	})
	p := newTeam(t, "[run]\nnetwork = 'open'\njoin = '"+network+"'\n")
	assert.Contains(t, p.run("shell", "true").Stderr, "no box is running")
	assert.Contains(t, p.run("run", "--join", network+"-not", "true").Stderr, "has no network")
	assert.Contains(t, p.run("run", "--join", "host", "true").Stderr, "cannot join host")
	assert.Contains(t, p.run("run", "--join", network, "--network", "none", "true").Stderr, "--join needs --network open")
	p.must("run", "--network", "none", "true")

	start := func(program string) {
		cmd := p.command("run", "python3", "-uc", program)
		startRun(t, cmd)
		t.Cleanup(func() { _ = cmd.Wait() })
	}
	start(`import http.server as h; s = h.HTTPServer(("", 8000), h.SimpleHTTPRequestHandler); print("ready"); s.serve_forever()`)
	server := strings.TrimPrefix(runContainers(t, engine, p.dir)[0].Names[0], "/")
	assert.Contains(t, p.must("shell", "curl", "-sS", "localhost:8000"), "boxbuild.toml")
	assert.Equal(t, 7, p.run("shell", "sh", "-c", "exit 7").Code)
	bash := p.command("shell")
	bash.Stdin = strings.NewReader("echo $0 $PWD")
	assert.Equal(t, "bash /workspace", testbox.Must(t, bash))

	start(`import time; print("ready"); time.sleep(600)`)
	out := p.run("shell", "true")
	assert.Equal(t, 125, out.Code)
	choice := regexp.MustCompile(`boxbuild shell --id (\w+) .*import time`).FindStringSubmatch(out.Stderr)
	require.NotNil(t, choice, out.Stderr)
	assert.Contains(t, p.must("shell", "--id", choice[1][:8], "curl", "-sS", "--noproxy", "*", server+":8000"), "boxbuild.toml")
}
