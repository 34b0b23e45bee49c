package clone

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOpenTellsAnotherUsersRepositoryFromNone(t *testing.T) {
	dir := t.TempDir()
	_, err := Open(t.Context(), dir)
	require.ErrorContains(t, err, "run 'git init'")

	require.NoError(t, exec.CommandContext(t.Context(), "git", "init", "-q", dir).Run())
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	_, err = Open(t.Context(), dir)
	require.ErrorContains(t, err, "another user owns")
	require.NotContains(t, err.Error(), "git init")
}
