package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
	"boxbuild/pins"
)

// pinsCopy is a checkout that holds the binary's pins and nothing else.
func pinsCopy(t *testing.T) (root string) {
	root = t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(root, "pins"), pins.Source()))
	return root
}

func TestPinsList(t *testing.T) {
	t.Parallel()
	box, err := pins.Lookup("ubuntu-24.04", pins.ARM64)
	require.NoError(t, err)
	flags := []string{"pins", "list", "--box", box.Name, "--platform", string(box.Platform)}
	table := testbox.Must(t, testbox.Command(t, flags...))
	for _, want := range []string{box.Base, box.Snapshot, box.Harness.Commit, box.Devtools[0].SHA256[:12], "stack web"} {
		assert.Contains(t, table, want)
	}

	var list struct {
		Version int
		Pins    []struct{ Name, File, SHA256 string }
	}
	require.NoError(t, json.Unmarshal([]byte(testbox.Must(t, testbox.Command(t, append(flags, "opencode", "--json")...))), &list))
	assert.Equal(t, 1, list.Version)
	assert.Equal(t, []struct{ Name, File, SHA256 string }{{"OPENCODE_VERSION", "opencode-linux-arm64", box.Opencode.SHA256}}, list.Pins)
	assert.Equal(t, 2, testbox.Run(t, testbox.Command(t, "pins", "list", "pytest")).Code)
}

func TestPinsUpdateNeedsItsOwnCheckout(t *testing.T) {
	t.Parallel()
	out := testbox.Run(t, testbox.Command(t, "pins", "update"))
	assert.Equal(t, 1, out.Code)
	assert.Regexp(t, "run `boxbuild init`.*needs a checkout", out.Stderr)

	dir := filepath.Join(pinsCopy(t), "pins")
	inside := testbox.Command(t, "pins", "update", "--json")
	inside.Dir = dir
	assert.JSONEq(t, `{"version": 1, "changes": [], "held": [], "tooNew": [], "warnings": [], "written": []}`, testbox.Must(t, inside))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "declaration.go"), []byte("package pins\n"), 0o600))
	out = testbox.Run(t, testbox.Command(t, "pins", "update", "--dir", dir))
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "run `make pins`")
}

// This is `make pins` after an edit that stops the compiler, against the real npm registry.
func TestPinsRelockAnEditedCheckout(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	dir, declared := filepath.Join(pinsCopy(t), "pins"), pins.Declared()
	commit := strings.Repeat("a", 40)
	declaration, err := fs.ReadFile(pins.Source(), "declaration.go")
	require.NoError(t, err)
	edited := strings.Replace(string(declaration), strconv.Quote(string(declared.Harness)), strconv.Quote(commit), 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "declaration.go"), []byte(edited), 0o600))
	// A spoilt lock is made again, which must give the same bytes.
	opencode, err := fs.ReadFile(pins.Source(), "opencode_lock.go")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "opencode_lock.go"), []byte(strings.ReplaceAll(string(opencode), "Size: ", "Size: 1")), 0o600))

	replace := map[string]string{}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		replace[filepath.Join(testbox.Root(t), "pins", file.Name())] = filepath.Join(dir, file.Name())
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	mapping, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, mapping, 0o600))
	goCommand := func(verb string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{verb, "-overlay", overlay}, args...)...)
		cmd.Dir = testbox.Root(t)
		return cmd
	}

	assert.Contains(t, testbox.Run(t, goCommand("build", "./pins")).Stderr, "run `make pins`")
	table := testbox.Must(t, goCommand("run", "-tags", "relock", "./cmd/boxbuild", "pins", "update", "--dir", dir))
	assert.Regexp(t, `\| harness +\| HARNESS_REF +\| .`+string(declared.Harness)+`\w*. → .`+commit, table)
	testbox.Must(t, goCommand("test", "-vet=off", "-run", "^TestLock", "./pins"))
	mended, err := os.ReadFile(filepath.Join(dir, "opencode_lock.go"))
	require.NoError(t, err)
	assert.Equal(t, string(opencode), string(mended))
}

func TestPinsFetchFillsAFolderThatCanBeMoved(t *testing.T) {
	testbox.Long(t)
	t.Parallel()
	// The shared cache spares the downloads, which internal/fetch tests.
	cache := testbox.Must(t, testbox.Command(t, "pins", "fetch"))
	elsewhere := t.TempDir()
	check := func() testbox.Outcome {
		cmd := testbox.Command(t, "pins", "fetch", "--offline", "--json")
		cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+elsewhere)
		return testbox.Run(t, cmd)
	}
	out := check()
	assert.Equal(t, 1, out.Code)
	assert.Contains(t, out.Stderr, "the cache has no intact copy")

	require.NoError(t, os.RemoveAll(filepath.Join(elsewhere, "boxbuild")))
	require.NoError(t, os.Symlink(cache, filepath.Join(elsewhere, "boxbuild")))
	out = check()
	require.Zero(t, out.Code, out.Stderr)
	var report struct {
		Dir       string
		Platforms []struct{ Files int }
	}
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &report))
	assert.Equal(t, filepath.Join(elsewhere, "boxbuild"), report.Dir)
	assert.Greater(t, report.Platforms[0].Files, 100)
}
