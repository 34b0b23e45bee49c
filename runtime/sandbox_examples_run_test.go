package runtime_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// The examples need an engine, so they have no Output comment, which would make
// `go test -short` run them.
func TestSandboxExamples(t *testing.T) {
	t.Setenv("BOX_IMAGE", testbox.Image(t))
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	printed := func(example func()) string {
		file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
		require.NoError(t, err)
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = file
		example()
		require.NoError(t, file.Close())
		text, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		return string(text)
	}
	assert.Equal(t, "creating\nexit code 0: shop\nexit code 0: shop\nstopped idle\ntrue\n", printed(ExampleSandboxes))
	assert.Equal(t, "sandbox_error: over its disk limit\n", printed(ExampleSandboxes_Monitor))
}
