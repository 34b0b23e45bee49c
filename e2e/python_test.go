package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestSetupInstallsAProjectFromEachKindOfFile(t *testing.T) {
	t.Parallel()
	p := newDevProject(t)
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/setup")))
	require.NoError(t, os.WriteFile(p.dir+"/pyproject.toml", nil, 0o666))
	assert.Contains(t, p.sh("bash projects.sh"), "\nall installed")
	assert.Equal(t, "/workspace/.venv/bin/python", p.sh("command -v python", "--network=none"), "in the next box")
}

func TestAProjectInASubfolderIsInstalledInItsPrivateVenv(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	const which = `python -c 'import six, sys; print(sys.prefix, six.__version__)'; pytest -qs /workspace/test_it.py | head -1`
	p := newLaptop(t, "boxbuild.toml", `run.private = ["api/.venv"]`,
		"api/requirements.txt", "six==1.16.0", "jobs/requirements.txt", "six==1.15.0",
		"test_it.py", "import six\nprint(six.__version__)\ndef test_it(): pass\n")
	p.must("trust")
	p.must("pins", "update")
	const api, jobs = "/workspace/api/.venv 1.16.0\n1.16.0", "/workspace/jobs/.venv 1.15.0\n1.15.0"
	assert.Equal(t, api, p.must("run", "sh", "-ec", "python -V >&2; (cd api; setup.sh project >&2); "+which))
	assert.Equal(t, api, p.must("run", "--network=none", "bash", "-lec", which))

	p.write("boxbuild.toml", `run.private = ["api/.venv", "jobs/.venv"]`)
	p.must("trust")
	assert.Equal(t, jobs+"\n"+api, p.must("run", "sh", "-ec", "cd jobs; setup.sh project >&2; "+which+"; cd ../api; "+which))
	assert.NoDirExists(t, p.dir+"/.venv")

	// A clone has no private volumes, and the same venvs.
	p.write("boxbuild.toml", `run.private = ["api/.venv", "j*/.venv"]`)
	p.must("trust")
	p.git("init")
	p.git("add", ".")
	p.git("commit", "-m", "Start")
	defer p.must("work", "discard", "--yes", "c")
	assert.Equal(t, jobs+"\n"+api, p.must("run", "--clone=c", "sh", "-ec", "cd jobs; setup.sh project >&2; "+which+"; cd ../api; "+which+"; test ! -e ../.venv"))
}

func TestAUVWorkspaceGoesFromInitToItsTests(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	member := func(name, more string) string {
		return "build-system = { requires = ['flit_core'], build-backend = 'flit_core.buildapi' }\n" +
			"[project]\nname = '" + name + "'\nversion = '1'\ndescription = ''\n" + more
	}
	l := newLaptop(t, ".gitignore", "__pycache__\n",
		"pyproject.toml", "[project]\nname = 'root'\nversion = '1'\nrequires-python = '>=3.12'\n[tool.uv]\nworkspace.members = ['libs/*', 'apps/*']\nsources.words.workspace = true\n",
		"libs/words/pyproject.toml", member("words", ""), "libs/words/words.py", "HELLO = 'hello'\n",
		"apps/greet/pyproject.toml", member("greet", "dependencies = ['words']\n[dependency-groups]\ndev = ['pytest==8.3.4']\n"),
		"apps/greet/greet.py", "from words import HELLO\n",
		"apps/greet/tests/test_greet.py", "import greet, pytest\ndef test_it():\n    assert (greet.HELLO, pytest.__version__) == ('hello', '8.3.4')\n")
	// A lock has its index's addresses, so it is made here.
	l.must("run", "uv", "lock")
	l.git("init")
	l.git("add", ".")
	lock := l.read("uv.lock")

	l.must("init")
	assert.Contains(t, l.must("run", "pytest", "-q"), "1 passed")
	assert.Equal(t, lock, l.read("uv.lock"))
	out := l.must("run", "--network=none", "sh", "-ec", "uv sync --all-packages --offline; pip --version; cd apps/greet; uv run --offline pytest -q")
	assert.Regexp(t, `(?s)^pip .* from /workspace/.venv/.*1 passed`, out)
	assert.NoFileExists(t, l.dir+"/.venv/pyvenv.cfg")
}

// removeImageOf builds a team's box, and removes it when the test ends.
func removeImageOf(p team) {
	tag := p.must("image")
	p.t.Cleanup(func() { _ = exec.Command("docker", "rmi", tag).Run() })
}

func TestATeamsPythonTools(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	p := newTeam(t, "[packages]\npython = [\"ruff==0.9.1\", \"Flake8 >=7, <8\"]\n")
	removeImageOf(p)
	out := p.must("run", "--network=none", "bash", "-lec", `
		ruff --version; /opt/devtools/bin/ruff --version >/dev/null; flake8 --version
		command -v pycodestyle || echo "no command of a dependency"
		python -m venv --without-pip .venv; printf '#!/bin/sh\necho own' >.venv/bin/flake8; chmod +x .venv/bin/flake8; flake8`)
	assert.Regexp(t, `(?s)^ruff 0\.9\.1\n7\..*no command of a dependency\nown$`, out)
	p.must("verify-pins")
}

func TestAFixRewritesAnExactVersionAndKeepsTheApproval(t *testing.T) {
	t.Parallel()
	const file = "min-age = '1w'\r\n[packages]\r\npython = ['PyFlakes == 3.0.0'] # not 3.0.0 for long\r\n"
	p := newLaptop(t, "boxbuild.toml", file)
	p.must("trust")
	p.must("pins", "update")

	table := p.must("pins", "update", "--dry-run", "--fix", "python:pyflakes@3.0.1")
	assert.Regexp(t, "^.*\n.*\n.*pyflakes.*`3.0.0` → `3.0.1`.*$", table, "and no other pin")
	assert.Equal(t, file, p.read("boxbuild.toml"))
	assert.Equal(t, table, p.must("pins", "update", "--fix", "python:pyflakes@3.0.1,python:pip@1"))
	assert.Equal(t, "min-age = '1w'\r\n[packages]\r\npython = ['PyFlakes == 3.0.1'] # not 3.0.0 for long\r\n", p.read("boxbuild.toml"))
	assert.Empty(t, p.must("pins", "update"))

	for fix, want := range map[string]string{"apt:curl@9": "boxbuild pins update apt", "": "KIND:NAME@VERSION"} {
		out := testbox.Run(t, p.command("pins", "update", "--fix", fix))
		assert.Equal(t, 2, out.Code)
		assert.Contains(t, out.Stderr, want)
	}
}
