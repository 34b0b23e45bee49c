package lock

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/kind/apt/apttest"
	"boxbuild/pins"
)

func TestHarness(t *testing.T) {
	w := newWorld(t, apttest.Options{})
	locked := func() string { return w.Lock.Boxes[0].Harness.Commit }

	// So far the repository's address leads nowhere.
	w.Declared.Harness = pins.HarnessRef(strings.Repeat("a", 40))
	w.update(Options{})
	w.Declared.Harness = "aaaaaaa"
	assert.Equal(t, []string{"declaration_lock.go"}, w.update(Options{}).Written)
	assert.Equal(t, strings.Repeat("a", 40), locked())
	w.Declared.Harness = "bbbbbbb"
	assert.Contains(t, w.refused(Options{}), "a full commit id of 40 digits needs no network")

	repository := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	git("init")
	git("commit", "--allow-empty", "-m", "first")
	git("commit", "--allow-empty", "-m", "second")
	first, second := git("rev-parse", "HEAD~"), git("rev-parse", "HEAD")

	w.Declared.HarnessRepository, w.Declared.Harness = "file://"+repository, pins.HarnessRef(first[:7])
	w.update(Options{})
	assert.Equal(t, first, locked())

	assert.Equal(t, []string{"HARNESS_REF " + first + ">" + second}, rows(w.update(move(pins.KindHarness)).Changes))
	assert.Contains(t, w.onDisk()["declaration.go"], second)
	assert.Empty(t, w.update(move(pins.KindHarness)).Written)
}
