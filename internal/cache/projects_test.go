package cache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestAProjectHoldsItsLatestBoxWhileItsFileExists(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path, box := filepath.Join(t.TempDir(), "boxbuild.toml"), pins.Locked().Boxes[0]
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	RememberUse(path, "", "earlier", box)
	RememberUse(path, "", "latest", box)
	RememberUse(path, "starter", "variant", pins.Box{})

	refs, downloads := Used("")
	assert.ElementsMatch(t, []string{"latest", "variant"}, refs)
	require.Len(t, downloads, len(box.Downloads()))
	for i, a := range box.Downloads() {
		assert.Equal(t, a.Hash(), downloads[i].Hash())
	}
	refs, _ = Used(path)
	assert.Empty(t, refs)

	require.NoError(t, os.Remove(path))
	refs, _ = Used("")
	assert.Empty(t, refs)
}
