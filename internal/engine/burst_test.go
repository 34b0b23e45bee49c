package engine

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/state"
	"boxbuild/internal/testbox/fakeengine"
)

func TestOneConnectionAsksOnce(t *testing.T) {
	cleanHost(t)
	fake := fakeengine.Start(t, fakeengine.Options{})
	t.Setenv("DOCKER_HOST", fake.Host)
	ctx := WithOneConnection(t.Context())
	for range 2 {
		c, err := Connect(ctx)
		require.NoError(t, err)
		_, err = c.Platform(ctx)
		require.NoError(t, err)
		_, err = c.Facts(ctx)
		require.NoError(t, err)
		require.NoError(t, c.Close())
	}
	assert.EqualValues(t, 2, fake.Requests.Load(), "a ping and /info")
}

func TestFactsAreSharedOnlyWhileFresh(t *testing.T) {
	first, fake := connectFake(t, fakeengine.Options{Info: func(info *system.Info) {
		info.Runtimes = map[string]system.RuntimeWithStatus{"runsc": {}}
	}})
	store := state.Store(t.TempDir())
	first.ShareFacts(t.Context(), store)
	want, err := first.Facts(t.Context())
	require.NoError(t, err)
	require.True(t, want.OwnKernel("runsc"))
	records, err := filepath.Glob(store.Path(state.Probes, "*"))
	require.NoError(t, err)
	require.Len(t, records, 1)

	asks := func(age time.Duration) bool {
		c, err := ConnectTo(t.Context(), fake.Host)
		require.NoError(t, err)
		defer func() { _ = c.Close() }()
		before := fake.Requests.Load()
		require.NoError(t, os.Chtimes(records[0], time.Time{}, time.Now().Add(-age)))
		c.ShareFacts(t.Context(), store)
		facts, err := c.Facts(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, facts)
		return fake.Requests.Load() > before
	}
	// A time ahead leaves a busy machine longer.
	assert.False(t, asks(-burst*9/10))
	assert.True(t, asks(burst))
	require.NoError(t, os.WriteFile(records[0], []byte("{"), 0o600))
	assert.True(t, asks(0), "a damaged record")
}
