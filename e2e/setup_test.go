package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// A devProject is a workspace in which a test runs one box after another.
type devProject struct {
	t   *testing.T
	dir string
}

func newDevProject(t *testing.T) devProject {
	testbox.Image(t)
	return devProject{t, testbox.Workspace(t)}
}

// command is `boxbuild run ARGS` on the project.
func (p devProject) command(args ...string) *exec.Cmd {
	return testbox.Command(p.t, append([]string{"run", "--workspace", p.dir}, args...)...)
}

// sh runs a script that must succeed, and returns its stdout and stderr.
func (p devProject) sh(script string, flags ...string) string {
	p.t.Helper()
	return testbox.Must(p.t, p.command(append(flags, "bash", "-euc", "exec 2>&1\n"+script)...))
}

func TestSetupOutsideTheBoxNeedsOnlySh(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/usr/share/boxbuild/stacks"); err == nil {
		t.Fatal("this test must run outside the box")
	}
	run := func(arg string, env ...string) testbox.Outcome {
		cmd := exec.Command("/bin/sh", filepath.Join(testbox.Root(t), "llb/rootfs/usr/local/bin/setup.sh"), arg)
		cmd.Env = append(env, "PATH=/nowhere")
		return testbox.Run(t, cmd)
	}
	help := run("--help")
	assert.Zero(t, help.Code)
	assert.Contains(t, help.Stdout, "Usage: setup.sh")
	assert.Empty(t, help.Stderr)
	assert.NotContains(t, help.Stdout, "\x1b")
	assert.Contains(t, run("--help", "FORCE_COLOR=1").Stdout, "\x1b[1;36mUsage")
	assert.Equal(t, help, run("--help", "FORCE_COLOR=1", "NO_COLOR=1"))
	assert.Equal(t, help, run("--help", "FORCE_COLOR=0"))

	refusal := run("web")
	assert.Equal(t, 1, refusal.Code)
	assert.Contains(t, refusal.Stderr, "boxbuild run setup.sh web")
}

func TestSetupParts(t *testing.T) {
	t.Parallel()
	p := newDevProject(t)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/setup")))
	assert.Regexp(t, `Ran [1-9]\d* tests`, p.sh(`PYTHONPATH=/usr/local/libexec/boxbuild /opt/devtools/bin/python -B test_projectenv.py`))
}

// One venv goes through all that can happen to it, since each install takes seconds.
// The menu, ml and a plain remove are acceptance criterion 10.
func TestSetupThroughAVenvsLife(t *testing.T) {
	t.Parallel()
	p := newDevProject(t)
	const offline = "--network=none"

	t.Log("an index that serves other bytes installs nothing")
	out := p.sh(`
		cd "$(mktemp -d)"
		python3 - <<-'EOF'
			import re, zipfile
			for name, version in re.findall(r"^([\w-]+)==(\S+)", open("/usr/share/boxbuild/stacks/web.txt").read(), re.M):
			    stem = name.replace("-", "_") + "-" + version
			    with zipfile.ZipFile(stem + "-py3-none-any.whl", "w") as wheel:
			        wheel.writestr(stem + ".dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
			        wheel.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\n")
		EOF
		PIP_NO_INDEX=1 PIP_FIND_LINKS=$PWD setup.sh web || echo "exit $?"`, offline)
	assert.Contains(t, out, "DO NOT MATCH THE HASHES")
	assert.Contains(t, out, "exit 1")
	assert.NoFileExists(t, filepath.Join(p.dir, ".venv/pyvenv.cfg"))

	t.Log("it is killed while it makes the venv, and again while it installs")
	out = p.sh(`
		kill_at() {
			setsid setup.sh web &
			until compgen -G "$1" >/dev/null; do kill -0 $!; sleep 0.01; done
			kill -9 -- -$!
			wait $! || true
		}
		kill_at .venv/pyvenv.cfg
		grep -x creating .venv/.setup-pkgs
		kill_at '.venv/lib/*/site-packages/django/conf'
		grep -x 'pending django' .venv/.setup-pkgs
		setup.sh </dev/null`)
	assert.Contains(t, out, "An earlier run has not finished")

	t.Log("two runs at once repair it from the cache, with no network")
	out = p.sh(`
		setup.sh web & setup.sh web; wait $!
		.venv/bin/python -c 'import django.views.generic, fastapi, flask'
		.venv/bin/pip check`, offline)
	assert.Contains(t, out, "Repairing")
	assert.Contains(t, out, " 0 to download")
	assert.Contains(t, out, "Waiting for another setup.sh")

	t.Log("the tools see the venv")
	out = p.sh(`
		.venv/bin/pip install --quiet httpx==0.28.1 itsdangerous==2.1.2
		printf 'import fastapi, pytest\ndef test_it() -> None:\n    assert fastapi.FastAPI().routes != pytest.approx(0)\n' >test_it.py
		pytest -q -n 1 --cov=.
		printf 'import itsdangerous, pytest\nreveal_type(itsdangerous.Signer("").sep)\n' >typed.py
		mypy typed.py`)
	assert.Contains(t, out, "1 passed")
	assert.Contains(t, out, "bytes")

	t.Log("remove keeps what was installed or changed by hand, and what that needs")
	out = p.sh(`setup.sh remove --yes; .venv/bin/pip check; .venv/bin/python -c 'import httpx, anyio'; ls .venv/lib/*/site-packages`, offline)
	assert.Regexp(t, `anyio +\S+ +needed by httpx`, out)
	assert.Regexp(t, `itsdangerous +2.1.2 +changed by hand`, out)
	assert.NotRegexp(t, `(?m)^(django|fastapi|flask|pydantic|~)`, out)

	t.Log("a damaged wheel is fetched again, and a hand-installed version is replaced aloud")
	out = p.sh(`echo damage >>"$(echo ~/.cache/boxbuild/wheels/*/flask-*)"; setup.sh web; cat .venv/.setup-pkgs`)
	assert.Contains(t, out, " 1 to download")
	assert.Contains(t, out, "replaces 2.1.2, which was installed by hand")
	assert.Contains(t, out, "package flask==")
	assert.NotContains(t, out, "package itsdangerous==")

	t.Log("another Python's venv is explained and not touched")
	out = p.sh(`
		sed -i 's/^version = .*/version = 3.9.1/' .venv/pyvenv.cfg
		files() { find .venv -printf '%p %s %T@\n' | sort | sha256sum; }
		before=$(files)
		setup.sh ml || echo "exit $?"
		setup.sh remove --yes || echo "exit $?"
		pytest --version
		test "$before" = "$(files)"`, offline)
	assert.Regexp(t, `(?s)made by Python 3\.9.*VENV_DIR=.*exit 1.*exit 1.*pytest: not using /workspace/.venv`, out)
}
