package root

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
)

func newProject(t *testing.T) (top Root, below string) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	top.Dir = files.RealPath(t.TempDir())
	below = filepath.Join(top.Dir, "a/b")
	require.NoError(t, os.MkdirAll(filepath.Join(below, ".git"), 0o755))
	require.NoError(t, os.WriteFile(top.File(), nil, 0o644))
	return top, below
}

func approve(t *testing.T, r Root) {
	record, err := trust.For(r.File())
	require.NoError(t, err)
	require.NoError(t, record.Approve(&trust.State{}))
}

func TestFind(t *testing.T) {
	top, below := newProject(t)
	assert.Equal(t, []Root{top}, Around(below))

	approve(t, top)
	require.NoError(t, os.Remove(top.File()))
	assert.Equal(t, []Root{{Dir: top.Dir, Approved: true}}, Around(below))

	t.Setenv("HOME", top.Dir)
	assert.Empty(t, Around(below))
}

func TestAnotherUsersFileAboveNeedsApproval(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make another user's file")
	}
	top, below := newProject(t)
	require.NoError(t, os.Chown(top.File(), 4321, 4321))
	_, err := Find(below)
	assert.ErrorContains(t, err, "belongs to another user")

	approve(t, top)
	found, err := Find(below)
	require.NoError(t, err)
	assert.Equal(t, top.Dir, found.Dir)
}
