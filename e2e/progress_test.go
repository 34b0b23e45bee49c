package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// chattyHarness logs 500 lines, and is one that no earlier run has built.
func chattyHarness(t *testing.T, then string) string {
	dir := t.TempDir()
	script := "# " + rand.Text() + "\nmkdir -p ~/.config/opencode\nseq -f 'line %g of the log' 500\n" + then + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "install.sh"), []byte(script), 0o755))
	return dir
}

func TestAPipeGetsALineForEachStageThatRuns(t *testing.T) {
	t.Parallel()
	progress := buildVariant(t, "--harness", chattyHarness(t, ""), "--progress", "auto").progress
	assert.Regexp(t, `(?m)^\[ *[\d.]+s\] building harness$`, progress)
	assert.NotContains(t, progress, "of the log")
	assert.Less(t, strings.Count(progress, "\n"), 20, progress)
	t.Log(progress)
}

func TestAFailedStepsLogIsShown(t *testing.T) {
	t.Parallel()
	testbox.Image(t)
	for _, mode := range []string{"auto", "quiet", "plain"} {
		harness := chattyHarness(t, `printf 'last \033]0;title\a\n'; exit 3`)
		out := testbox.Run(t, testbox.Command(t, "image", "--harness", harness, "--progress", mode))
		assert.Equal(t, 1, out.Code)
		assert.Equal(t, 1, strings.Count(out.Stderr, "line 1 of the log"), "%s: %s", mode, out.Stderr)
		assert.Contains(t, out.Stderr, `last \x1b]0;title\a`, mode)
		assert.Equal(t, mode == "plain", strings.Contains(out.Stderr, "\n#1 "), "only plain has BuildKit's own lines: %s", mode)
	}
}
