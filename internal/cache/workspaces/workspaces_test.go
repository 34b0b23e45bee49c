package workspaces

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/history"
	"boxbuild/internal/state"
)

func TestForgetReadsTheHistoryOnceForAllFolders(t *testing.T) {
	store, base := state.Store(t.TempDir()), t.TempDir()
	entries := history.In(store)
	for _, name := range []string{"/a", "/b", "/kept"} {
		require.NoError(t, entries.Add(&history.Entry{Folders: []history.Folder{{Path: base + name}}}))
	}
	// Each reading of the history warns of this record.
	require.NoError(t, state.WriteFile(store.Path(state.History, "00000000.json"), []byte("{")))
	var warnings []string
	w := Workspaces{State: store, Notify: func(message string) { warnings = append(warnings, message) }}

	require.NoError(t, w.Forget(t.Context(), base+"/a", base+"/b"))
	assert.Len(t, warnings, 1)
	left, err := entries.All(func(error) {})
	require.NoError(t, err)
	require.Len(t, left, 1)
	assert.Equal(t, base+"/kept", left[0].Workspace())
}
