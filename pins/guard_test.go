package pins_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

// goWithEdit runs the go command on this package, with one edit laid over a file.
func goWithEdit(t *testing.T, file, pattern, replacement, verb string, args ...string) (output string, err error) {
	t.Helper()
	path, err := filepath.Abs(file)
	require.NoError(t, err)
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	edited := regexp.MustCompile(pattern).ReplaceAll(source, []byte(replacement))
	require.False(t, string(source) == string(edited), "the edit changed nothing")

	copied, overlay := filepath.Join(t.TempDir(), file), filepath.Join(t.TempDir(), "overlay.json")
	mapping, err := json.Marshal(map[string]any{"Replace": map[string]string{path: copied}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(copied, edited, 0o600))
	require.NoError(t, os.WriteFile(overlay, mapping, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", append([]string{verb, "-overlay", overlay}, args...)...).CombinedOutput()
	return string(out), err
}

func TestAnUnlockedPinStopsTheCompiler(t *testing.T) {
	t.Parallel()
	guard, err := os.ReadFile("guard.go")
	require.NoError(t, err)
	version, ref := string(pins.Declared().Opencode), string(pins.Declared().Harness)
	for _, c := range []struct{ name, pin, from, to string }{
		{"later version", "OPENCODE_VERSION", version, "99.0.0"},
		{"earlier version", "OPENCODE_VERSION", version, "0.0.1"},
		{"longer version", "OPENCODE_VERSION", version, version + "0"},
		{"later commit", "HARNESS_REF", ref, strings.Repeat("f", 40)},
		{"shorter commit", "HARNESS_REF", ref, ref[:len(ref)-1]},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			from, to := regexp.QuoteMeta(strconv.Quote(c.from)), strconv.Quote(c.to)
			out, err := goWithEdit(t, "declaration.go", from, to, "build", ".")
			require.Error(t, err)
			assert.Contains(t, out, "run `make pins`: "+c.pin)
			at := regexp.MustCompile(`guard\.go:(\d+):`).FindStringSubmatch(out)
			require.NotNil(t, at, out)
			line, err := strconv.Atoi(at[1])
			require.NoError(t, err)
			assert.Contains(t, strings.Split(string(guard), "\n")[line-1], "make pins")

			out, err = goWithEdit(t, "declaration.go", from, to, "build", "-tags", "relock", ".")
			assert.NoError(t, err, "`make pins` must compile in this state: %s", out)
		})
	}
}

func TestAPinInAnotherKindsPlaceIsATypeError(t *testing.T) {
	t.Parallel()
	for _, edit := range [][2]string{
		{`Opencode: +opencodeVersion`, `Opencode: harnessRef`},
		{`Harness: +harnessRef`, `Harness: opencodeVersion`},
		{`StagePython: \{`, `StagePython: {opencodeVersion, `},
		{`StagePython: \{`, `StagePython: {Requirement{Name: "ruff"}, `},
		{`Devtools: \[\]Requirement\{`, `Devtools: []Requirement{AptPackage("git"), `},
	} {
		out, err := goWithEdit(t, "declaration.go", edit[0], edit[1], "build", "-tags", "relock", ".")
		assert.Error(t, err)
		assert.Contains(t, out, "cannot use", edit[1])
	}
}

// internal/lock tests each kind of disagreement. This shows that they reach `go test`.
func TestAnyOtherEditFailsTheTests(t *testing.T) {
	t.Parallel()
	run := []string{"-short", "-vet=off", "-run", "^(TestLockMatchesDeclaration|TestLookupHandsOutACopy)$", "."}
	t.Run("declaration", func(t *testing.T) {
		t.Parallel()
		out, err := goWithEdit(t, "declaration.go", `StageDaily: \{`, `StageDaily: {"never-locked",`, "test", run...)
		require.Error(t, err)
		assert.Contains(t, out, "apt never-locked: wanted never-locked in stage daily")
		assert.Contains(t, out, pins.ErrStale.Error())
	})
	t.Run("lock", func(t *testing.T) {
		t.Parallel()
		out, err := goWithEdit(t, "apt_lock.go", `(Name: "dpkg", .*Size: )`, `${1}1`, "test", run...)
		require.Error(t, err)
		assert.Contains(t, out, "apt dpkg: wanted apt_lock.go as generated, found an edit by hand")
	})
}
