package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/pins"
)

func TestTidyRemovesTheRecordsThatNobodyUses(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	store, answer := records.Default(), 0
	store.Remember("test", "used", 1)
	store.Remember("test", "forgotten", 2)
	paths, err := filepath.Glob(filepath.Join(string(store), "*"))
	require.NoError(t, err)
	for _, path := range paths {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-fetch.DefaultMaxAge-time.Hour)))
	}
	require.True(t, store.Recall("test", "used", &answer))

	fetcher, err := fetch.New(fetch.Options{Offline: true})
	require.NoError(t, err)
	require.NoError(t, Tidy(fetcher, pins.Box{}))
	assert.True(t, store.Recall("test", "used", &answer))
	assert.False(t, store.Recall("test", "forgotten", &answer))
}
