package work

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

func TestACloneIsNotDiscardedUnderABoxThatTheEngineDoesNotHaveYet(t *testing.T) {
	c := New(&container.Engine{State: state.Store(t.TempDir())})
	r := &record{Version: recordVersion, ID: "k7f3q2m5x4c6z2ab", Name: "one", Repository: files.RealPath(t.TempDir())}
	require.NoError(t, c.save(r))
	first, err := c.lockShared(r)
	require.NoError(t, err)
	second, err := c.lockShared(r)
	require.NoError(t, err)
	first()
	err = c.Discard(t.Context(), r.Repository, r.Name, DiscardOptions{Force: true}, nil)
	assert.ErrorIs(t, err, fault.ErrConflict)
	assert.ErrorContains(t, err, "a box is using the clone one")
	second()

	release, err := c.lockExclusive(r)
	require.NoError(t, err)
	_, err = c.lockShared(r)
	assert.ErrorContains(t, err, "a discard of the clone one")
	_, err = c.lockExclusive(r)
	assert.ErrorContains(t, err, "a discard of the clone one")
	release()
	assert.NoFileExists(t, c.useFile(r))
}
