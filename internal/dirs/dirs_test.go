package dirs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFolders(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	t.Setenv("XDG_CACHE_HOME", "/fast")
	t.Setenv("XDG_STATE_HOME", "relative")

	cache, err := Cache()
	require.NoError(t, err)
	require.Equal(t, "/fast/boxbuild", cache)

	state, err := State()
	require.NoError(t, err)
	require.Equal(t, "/home/u/.local/state/boxbuild", state)

	t.Setenv("HOME", "")
	_, err = State()
	require.ErrorContains(t, err, "XDG_STATE_HOME")
}
