package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/serviceimage"
	"boxbuild/internal/serviceimage/serviceimagetest"
	"boxbuild/pins"
)

func TestPruningKeepsAllOfAServicesImageWhileItIsLocked(t *testing.T) {
	for name, prune := range map[string]func(*testing.T, *fetch.Fetcher){
		"after a build": func(t *testing.T, fetcher *fetch.Fetcher) { require.NoError(t, Tidy(fetcher, pins.Box{})) },
		"on request": func(t *testing.T, fetcher *fetch.Fetcher) {
			c := Cache{Fetcher: fetcher}
			c.Refs, c.Artifacts = Used("")
			items, err := c.List(t.Context())
			require.NoError(t, err)
			_, err = Prune(t.Context(), items, false, func(line string) { t.Error(line) })
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_STATE_HOME", t.TempDir())
			t.Setenv("XDG_CACHE_HOME", t.TempDir())
			registry, path := serviceimagetest.Start(t), filepath.Join(t.TempDir(), "boxbuild.toml")
			require.NoError(t, os.WriteFile(path, nil, 0o644))
			fetcher, err := fetch.New(fetch.Options{Sources: &sources.Sources{}})
			require.NoError(t, err)
			var latest pins.ServiceImage
			for range 2 {
				latest = registry.Push("db", serviceimagetest.Index(t, serviceimagetest.Image(t, pins.AMD64, v1.Config{})))
				require.NoError(t, serviceimage.Fetch(t.Context(), fetcher, latest, pins.AMD64, func(*serviceimage.Image) {}))
				RememberUse(path, "", "the same image", pins.Box{ServiceImages: []pins.ServiceImage{latest}})
			}
			refs, _ := Used("")
			assert.Equal(t, []string{"the same image", images.ServiceRef(digest.Digest(latest.Digest))}, refs)

			parts, err := filepath.Glob(filepath.Join(fetcher.Dir(), "v1", "sha256", "*"))
			require.NoError(t, err)
			require.Len(t, parts, 8)
			for _, part := range parts {
				require.NoError(t, os.Chtimes(part, time.Time{}, time.Now().Add(-2*fetch.DefaultMaxAge)))
			}
			prune(t, fetcher)
			usage, err := fetcher.Usage()
			require.NoError(t, err)
			assert.Equal(t, 4, usage.Files)
			_, err = serviceimage.InCache(t.Context(), fetcher, latest.Pinned(), pins.AMD64)
			assert.NoError(t, err)
		})
	}
}
