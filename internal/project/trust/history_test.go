package trust

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
)

func TestRecall(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	r, err := For(filepath.Join(t.TempDir(), "boxbuild.toml"))
	require.NoError(t, err)
	dir := filepath.Dir(r.project)
	put := func(file, named string) *State {
		require.NoError(t, os.WriteFile(r.project, []byte(file), 0o644))
		require.NoError(t, os.WriteFile(dir+"/named", []byte(named), 0o644))
		return &State{File: file, Named: map[string]string{"named": named}}
	}
	recalled := func(s *State) bool {
		ok, err := r.Recall(s)
		require.NoError(t, err)
		return ok
	}
	require.NoError(t, r.Approve(put("a", "old")))
	// As an earlier release left it.
	require.NoError(t, os.Remove(r.historyFile()))
	require.NoError(t, r.Approve(put("b", "old")))
	require.NoError(t, r.Approve(put("b", "newer")))

	assert.False(t, recalled(put("c", "old")))
	assert.False(t, recalled(&State{File: "a", Named: map[string]string{"named": "old"}}), "the file has changed since it was read")
	assert.True(t, recalled(put("a", "old")))
	assert.True(t, recalled(put("b", "newer")))

	require.NoError(t, BoxStarts("box", "", []string{dir + "/named"}))
	old := put("b", "old")
	assert.False(t, recalled(old))
	require.NoError(t, BoxEnded("box"))
	assert.False(t, recalled(old))

	holds, err := r.Holds(put("b", "newer"))
	require.NoError(t, err)
	require.True(t, holds)
	assert.True(t, recalled(put("b", "old")))

	require.NoError(t, os.WriteFile(r.store.Path(state.ApprovalBoxes, "torn"), []byte("{"), 0o600))
	assert.False(t, recalled(put("a", "old")))
}
