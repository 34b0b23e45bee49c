package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// monorepo runs a script in a new repository. In it, 'pkg DIR...' makes packages.
func monorepo(t *testing.T, script string) string {
	dir := files.RealPath(t.TempDir())
	cmd := exec.Command("sh", "-ec", `git init -q; pkg() { mkdir -p "$@"; for d; do echo {} >"$d/package.json"; done; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

func privateIn(t *testing.T, dir string, names ...string) ([]string, error) {
	store := state.Store(t.TempDir())
	survey, err := Look(Request{State: store, Walks: SharedWalks(store), Main: mounts.Folders{{Source: dir, Target: contract.Workspace}}, Private: names})
	if err != nil {
		return nil, err
	}
	var inside []string
	for _, target := range survey.Private {
		inside = append(inside, strings.TrimPrefix(target, contract.Workspace+"/"))
	}
	return inside, nil
}

func TestPatternsMatchPackagesAndNothingElse(t *testing.T) {
	const script = `printf '\357\273\277dist\r\n/repos/\r\nnode_modules\r\n' >.gitignore
pkg . packages/a 'packages/[b c]' packages/deep/er packages/vendored/node_modules/x packages/linked
mkdir packages/docs py; touch packages/docs/a.md py/pyproject.toml packages/vendored/package.json
git add -Af; ln -s ../a packages/linked/node_modules; ln -s a packages/alias
pkg packages/new packages/a/dist dist/app/node_modules/x node_modules/y/node_modules/z repos/one env/lib/js; touch env/pyvenv.cfg
mkdir -p loose/node_modules py/x.egg-info`
	for pattern, want := range map[string][]string{
		"packages/*/node_modules": {"packages/[b c]/node_modules", "packages/a/node_modules", "packages/new/node_modules"},
		"**/node_modules": {
			"loose/node_modules", "node_modules", "packages/[b c]/node_modules", "packages/a/node_modules",
			"packages/deep/er/node_modules", "packages/new/node_modules",
		},
		"./packages/[b*/node_modules/": {"packages/[b c]/node_modules"},
		"repos/*/node_modules":         {"repos/one/node_modules"},
		"**/.venv":                     {"py/.venv"},
		"p*/.cache":                    {"py/.cache"},
		"**/*.egg-info":                {"py/x.egg-info"},
		"nowhere/*/node_modules":       nil,
	} {
		dir := monorepo(t, script)
		require.NoError(t, os.WriteFile(dir+"/env/pyproject.toml", nil, 0o644)) // So it is not the host's venv.
		got, err := privateIn(t, dir, pattern)
		require.NoError(t, err)
		assert.Equal(t, want, got, pattern)
		for _, folder := range got {
			assert.DirExists(t, dir+"/"+folder)
		}
		assert.NoDirExists(t, dir+"/packages/docs/node_modules")
	}
}

func TestTooManyMatchesAreRefusedBeforeAnyIsMade(t *testing.T) {
	dir := monorepo(t, fmt.Sprintf("pkg $(seq %d)", contract.MaxPrivate+1))
	_, err := privateIn(t, dir, "*/node_modules")
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.NoDirExists(t, dir+"/1/node_modules")

	require.NoError(t, os.RemoveAll(dir+"/1"))
	got, err := privateIn(t, dir, "*/node_modules")
	require.NoError(t, err)
	assert.Len(t, got, contract.MaxPrivate)
}

func TestNoPrivateFolderCoversATrackedFile(t *testing.T) {
	dir := monorepo(t, `pkg data/deep staged ignored; mkdir committed-env own-env
for env in *-env; do echo 'home = /usr/bin' >$env/pyvenv.cfg; done
git add data staged committed-env; rm staged/package.json; git -C ignored init -q; git -C ignored add .`)

	_, err := privateIn(t, dir, "data")
	require.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, `/data cannot be private: git tracks "deep/package.json"`)

	got, err := privateIn(t, dir, "staged", "ignored")
	require.NoError(t, err)
	assert.Equal(t, []string{"ignored", "own-env", "staged"}, got)
}

func TestTheHostsVenvsArePrivateAtAnyDepth(t *testing.T) {
	dir := monorepo(t, `for env in services/api/.venv tools/venv a/b/c/env .trees/fix/.venv .tox/py313 web/node_modules/x/venv; do
mkdir -p $env; echo 'home = /usr/bin' >$env/pyvenv.cfg; done`)
	got, err := privateIn(t, dir)
	require.NoError(t, err)
	assert.Equal(t, []string{".trees/fix/.venv", "a/b/c/env", "services/api/.venv", "tools/venv"}, got)
}
