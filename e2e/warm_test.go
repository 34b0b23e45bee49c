package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/testbox"
	"boxbuild/runtime"
)

// newPreparer has a committed project with this boxbuild.toml.
func newPreparer(t *testing.T, file, script string) cloner {
	c := newCloner(t)
	team{t, c.dir}.write("boxbuild.toml", file)
	c.sh(script)
	c.must("pins", "update")
	c.sh("git add .; commit")
	return c
}

func (c cloner) outcome(cmd *exec.Cmd) testbox.Outcome {
	c.t.Helper()
	out := testbox.Run(c.t, cmd)
	require.Zero(c.t, out.Code, out.Stderr)
	out.Stdout = strings.TrimSpace(out.Stdout)
	return out
}

// countingService answers with how often it has started on its data.
const countingService = `[services.count]
port = 9000
command = ["sh", "-c", "echo >>starts; wc -l <starts >count; exec python3 -m http.server $PORT"]
`

func TestANewCloneStartsWarmWithNoHistoryOrLogin(t *testing.T) {
	t.Parallel()
	c := newPreparer(t, `run.private = ["**/node_modules", "out", "~/.cargo", "~/.config/gh"]
[[setup]]
run = """echo installing >&2; cp -R deps/. node_modules; ln -s ../../../node_modules/dep packages/a/node_modules/dep; echo built >out/app"""
`+countingService, `mkdir -p deps/dep packages/a packages/b; echo dep >deps/dep/index.js; for d in . packages/*; do echo {} >$d/package.json; done`)
	const (
		kept = `.cache/uv/wheels/x .cache/npm/_cacache/x .cache/huggingface/hub/token-model/x .local/bin/gh-auth .cargo/registry/x .m2/repository/x go/pkg/mod/m/x /var/lib/box/.crates.toml`
		left = `.cache/huggingface/token .cache/npm/_logs/x .cache/claude-cli-nodejs/x/y .cache/ms-playwright/mcp-chrome/x .cache/stray .cargo/credentials.toml
.config/gh/hosts.yml .m2/settings.xml .netrc .local/state/bash_history .local/share/opencode/auth.json .local/state/claude/.credentials.json`
	)
	c.must("run", "sh", "-ec", `cd; put() { for f; do mkdir -p $(dirname $f); echo $text >$f; done; }
text=cached; put `+kept+`; chmod -R a-w go/pkg/mod; chmod +x .local/bin/gh-auth; touch -d 2020-02-02 .cache/uv/wheels/x
text=s3cret; put `+strings.ReplaceAll(left, "\n", " ")+`
cd /workspace; python3 -m venv --without-pip .venv; echo s3cret >.venv/.env`)

	first := c.outcome(c.in("one", `cat packages/a/node_modules/dep/index.js out/app; curl -s localhost:9000/count; .venv/bin/python -c 'import sys; print(sys.prefix)'
git status --porcelain; cd; uv pip list -q --offline --system >/dev/null; cat `+kept+` | uniq -c; date -r .cache/uv/wheels/x +%F; test -x .local/bin/gh-auth; test ! -w go/pkg/mod/m
! grep -rs s3cret /workspace /var/lib/box /mnt/boxbuild/private`, "--network", "none"))
	assert.Equal(t, "dep built 2 /workspace/.venv 8 cached 2020-02-02", strings.Join(strings.Fields(first.Stdout), " "))
	assert.NotContains(t, first.Stderr, "installing")
	assert.NotContains(t, first.Stderr, "no copy")
	assert.NotContains(t, c.must("work", "diff", "one"), "node_modules")
	assert.True(t, c.list()[0].Removable(), "what was copied is not work: %+v", c.list()[0])

	c.outcome(c.in("one", `echo changed | tee -a out/app node_modules/dep/index.js ~/.cache/uv/wheels/x .venv/pyvenv.cfg
mkdir -p packages/new/node_modules; touch packages/new/node_modules/x; test -z "$(git status --porcelain)"`))
	assert.Contains(t, c.fails(1, "work", "discard", "one"), "the ignored folder out")
	assert.Equal(t, "2", c.must("run", "sh", "-ec", `! grep -r changed out node_modules ~/.cache/ .venv/pyvenv.cfg || exit 1; curl -s localhost:9000/count`))

	t.Run("nothing is copied torn", func(t *testing.T) {
		c := c
		c.t = t
		busy := c.boxbuild("run", "sh", "-c", `cd out; all=$(seq -f log%03g 300); touch $all; while :; do for f in $all; do echo >>$f; done; done & echo ready; cat`)
		input, err := busy.StdinPipe()
		require.NoError(t, err)
		startRun(t, busy)
		out := c.outcome(c.in("two", `curl -s localhost:9000/count; cat ~/.cache/npm/_cacache/x; test ! -e out || stat -c %s out/log* | uniq`, "--no-setup", "--network", "none"))
		require.NoError(t, input.Close())
		require.NoError(t, busy.Wait())
		sizes, found := strings.CutPrefix(out.Stdout, "1\ncached")
		require.True(t, found, out.Stdout)
		if sizes == "" {
			assert.Contains(t, out.Stderr, "no copy of out: a running box keeps changing it")
		} else {
			// A busy machine held the writer up. At any one moment, only the first files are a line ahead.
			var first int
			_, err = fmt.Sscan(sizes, &first)
			require.NoError(t, err)
			assert.Contains(t, []string{fmt.Sprint(first), fmt.Sprint(first, " ", first-1)}, strings.Join(strings.Fields(sizes), " "))
		}
		assert.Contains(t, out.Stderr, "no copy of the data of the service count: a running box has it open")
	})
}

func TestACloneStartsColdAfterAFailedCopy(t *testing.T) {
	t.Parallel()
	c := newPreparer(t, `run.private = ["web/out"]
[[setup]]
run = "echo installing >&2"
`+countingService, "mkdir web; touch web/index.html")
	c.must("run", "sh", "-ec", "touch web/out/app; mkdir ~/.cache/npm; touch ~/.cache/npm/x")
	// The copy of web/out then has no place, which shows only after all else has been copied.
	c.sh("rm -r web; echo moved >web; git add .; commit")

	out := c.outcome(c.in("one", `test ! -e ~/.cache/npm/x; test ! -e .git/boxbuild-incoming; git status --porcelain; cat web; curl -s localhost:9000/count`, "--network", "none"))
	assert.Equal(t, "moved\n1", out.Stdout)
	assert.Contains(t, out.Stderr, "no copy of what the runs on")
	assert.Contains(t, out.Stderr, "installing")
}

func TestACopyWaitsForSetupAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	c := newPreparer(t, `run.private = ["node_modules"]
[[setup]]
run = 'echo installing >&2; echo half >node_modules/state; echo ready; until [ -e .git/go ]; do sleep 0.05; done; echo whole >node_modules/state'
`, "true")
	start := func(cmd *exec.Cmd, until string) *sandboxWatcher {
		stderr := &sandboxWatcher{}
		cmd.Stderr = stderr
		require.NoError(t, cmd.Start())
		require.Eventually(t, func() bool { return strings.Contains(stderr.String(), until) }, 2*time.Minute, 20*time.Millisecond)
		return stderr
	}
	setup := c.boxbuild("run", "true")
	start(setup, "\nready")

	const waiting = "waiting for the box that is setting up"
	volumes := func() []string {
		list, err := runEngine(t).VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("label", "boxbuild.sandbox.workspace=warm-killed")})
		require.NoError(t, err)
		var names []string
		for _, v := range list.Items {
			names = append(names, v.Name)
		}
		return names
	}
	for _, killed := range []*exec.Cmd{c.in("one", "true"), c.boxbuild("sandbox", "create", "warm-killed", "--repo", "app=.")} {
		start(killed, waiting)
		require.NoError(t, killed.Process.Kill())
		require.Error(t, killed.Wait())
	}
	require.NotEmpty(t, volumes())
	c.must("sandbox", "destroy", "warm-killed")
	assert.Empty(t, volumes())

	again := c.in("one", `test "$(cat node_modules/state)" = whole`)
	stderr := start(again, waiting)
	team{t, c.dir}.write(".git/go", "")
	require.NoError(t, setup.Wait())
	require.NoError(t, again.Wait(), stderr.String())
	assert.NotContains(t, stderr.String(), "installing")
}

func TestASandboxStartsFromWhatARunPrepared(t *testing.T) {
	t.Parallel()
	c := newPreparer(t, `run.private = ["node_modules", "big"]
`+countingService, `echo .venv >>.gitignore; mkdir src; echo 'print(__file__)' >src/shop.py`)
	// These are what pip and pnpm write, without a download.
	c.must("run", "sh", "-ec", `python3 -m venv --without-pip .venv; echo s3cret >.venv/.env
echo /workspace/src >$(echo .venv/lib/*/site-packages)/shop.pth; printf '#!/workspace/.venv/bin/python\nimport shop\n' >.venv/bin/shop; chmod +x .venv/bin/shop
ln -s /workspace/src node_modules/shop; mkdir ~/.cache/uv; echo cached >~/.cache/uv/x; head -c 6M /dev/urandom >big/file`)
	const listVenv = "find .venv -type f | sort | xargs sha256sum"
	before := c.sh(listVenv)

	for id, flags := range map[string][]string{"warm-mounted": nil, "warm-cloned": {"--clone"}} {
		out := c.outcome(c.boxbuild(append([]string{"sandbox", "create", id, "--json", "--repo", "app=.", "--disk", "10m"}, flags...)...))
		var box runtime.Sandbox
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &box))
		defer func() {
			c.must("sandbox", "destroy", id)
			for _, name := range []string{box.ID, plan.OwnerPrefix(box.ID)} {
				left, err := runEngine(t).VolumeList(t.Context(), client.VolumeListOptions{Filters: client.Filters{}.Add("name", name)})
				assert.NoError(t, err)
				assert.Empty(t, left.Items)
			}
		}()
		assert.Contains(t, out.Stderr, "no copy of big: it would take over half of the disk space")
		c.must("sandbox", "start", id)
		assert.Equal(t, "/workspace/app/src/shop.py\n/workspace/app/src\ncached\n2", c.must("sandbox", "exec", "--in-repo", id, "sh", "-ec",
			`.venv/bin/shop; readlink node_modules/shop; cat ~/.cache/uv/x; curl -s localhost:9000/count; test ! -e .venv/.env; test ! -e big/file; rm .venv/bin/shop`), id)
	}
	assert.Equal(t, before, c.sh(listVenv))
}
