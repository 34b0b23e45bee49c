package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/build"
	"boxbuild/pins"
)

func TestUpdateTakesTheFilesAgeAndWarnsOfAnOlderStock(t *testing.T) {
	ctx, opts, client := t.Context(), newFolder(t, "min-age = '1w'"), build.New(build.Options{})
	opts.Trust = true
	edit, err := Update(ctx, client, opts, UpdateOptions{})
	require.NoError(t, err)
	assert.Equal(t, 7*24*time.Hour, edit.Resolution.MinAge)
	edit, err = Update(ctx, client, opts, UpdateOptions{Resolve: build.ResolveOptions{MinAge: build.AnyAge}})
	require.NoError(t, err)
	assert.Equal(t, build.AnyAge, edit.Resolution.MinAge)

	path, stock := filepath.Join(opts.Workspace, "boxbuild.lock"), string(pins.Declared().Opencode)
	locked, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(locked), stock, "1.999.0")), 0o644))
	edit, err = Update(ctx, client, opts, UpdateOptions{Stock: true})
	require.NoError(t, err)
	require.Len(t, edit.Resolution.Warnings, 1)
	assert.Contains(t, edit.Resolution.Warnings[0], "opencode 1.999.0 → "+stock)
}
