package checkpoint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

func TestACheckpointOfFormat1Opens(t *testing.T) {
	t.Parallel()
	store := state.Store(t.TempDir())
	dir := filepath.Join(store.Dir(), "checkpoints-v1")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
	c, err := Open(t.Context(), store, "b299c7a4", nil)
	require.NoError(t, err)
	assert.Equal(t, []history.File{
		{Path: "added", Status: history.Added}, {Path: "link", Status: history.Deleted},
		{Path: "notes", Status: history.Modified}, {Path: "src/main.py", Status: history.Deleted},
	}, c.Summarize(t.Context()).Changes.Files)
	f := c.Folders[0]
	program := f.Root.Before.Find("src/main.py")
	content, err := f.Store.Read(program, 100)
	require.NoError(t, err)
	assert.Equal(t, []any{"print(1)\n", uint32(0o100755), uint32(1000), "src/main.py"}, []any{string(content), program.Mode, program.UID, f.Root.Before.Find("link").Target})

	require.NoError(t, os.WriteFile(f.disk.changes("b299c7a4"), []byte("boxbuild tree 1\nshort"), 0o600))
	_, err = Open(t.Context(), store, "b299c7a4", nil)
	assert.ErrorContains(t, err, "is damaged")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "b299c7a4.json"), []byte(`{"version":2}`), 0o600))
	_, err = Open(t.Context(), store, "b299c7a4", nil)
	assert.ErrorContains(t, err, "newer boxbuild")
}

func TestATreeOfALaterFormatKeepsItsContent(t *testing.T) {
	t.Parallel()
	store := state.Store(t.TempDir())
	require.NoError(t, os.CopyFS(filepath.Join(store.Dir(), "checkpoints-v1"), os.DirFS("testdata/format-1")))
	c, err := Open(t.Context(), store, "b299c7a4", nil)
	require.NoError(t, err)
	f := c.Folders[0]
	require.NoError(t, os.WriteFile(f.disk.changes("b299c7a4"), []byte("boxbuild tree 2\nunknown"), 0o600))

	_, err = Open(t.Context(), store, "b299c7a4", nil)
	assert.ErrorIs(t, err, state.ErrNewer)
	assert.ErrorIs(t, Trim(t.Context(), store, f.Path), state.ErrNewer)
	_, err = f.Store.Read(f.Root.Before.Find("src/main.py"), 100)
	assert.NoError(t, err)
}

func TestABudgetThatIsNoSizeIsRefused(t *testing.T) {
	for _, size := range []string{"much", "10", "-1g"} {
		t.Setenv(BudgetVariable, size)
		_, err := Begin(t.Context(), state.Store(t.TempDir()), "id", Scope{Folders: []string{t.TempDir()}}, nil)
		assert.ErrorIs(t, err, fault.ErrInvalid, size)
	}
}
