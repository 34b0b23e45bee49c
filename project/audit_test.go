package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/build"
	"boxbuild/internal/box/history"
	"boxbuild/internal/osv/osvtest"
	"boxbuild/internal/state"
)

func TestAnAuditRefusesRecordsThatABoxCouldHaveChanged(t *testing.T) {
	opts := newFolder(t, "")
	_, err := Approve(t.Context(), opts)
	require.NoError(t, err)
	t.Chdir(opts.Workspace)
	outside := osvtest.Folder(t)
	require.NoError(t, os.Symlink(outside, "linked"))
	// The project has no lock, which is the next thing that an audit looks for.
	audit := func(db string) error {
		p, err := Open(t.Context(), opts)
		require.NoError(t, err)
		_, err = p.Audit(t.Context(), nil, build.AuditOptions{DB: db})
		return err
	}
	assert.ErrorIs(t, audit("osv"), ErrDrift)

	store, err := state.Default()
	require.NoError(t, err)
	require.NoError(t, history.In(store).Add(&history.Entry{Folders: []history.Folder{{Path: opts.Workspace, Writable: true}}}))
	for _, db := range []string{".", "osv", "linked", filepath.Join(opts.Workspace, "a/b")} {
		assert.ErrorContains(t, audit(db), "a box has worked in", db)
	}
	assert.ErrorIs(t, audit(outside), ErrDrift)
	assert.ErrorIs(t, audit("../elsewhere"), ErrDrift)
	opts.Trust = true
	assert.ErrorIs(t, audit("osv"), ErrDrift)
}
