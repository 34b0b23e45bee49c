package serviceimage

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/serviceimage/serviceimagetest"
	"boxbuild/pins"
)

// A machine has a cache of its own.
type machine struct {
	t               *testing.T
	online, offline *fetch.Fetcher
}

func newMachine(t *testing.T) machine {
	opts := fetch.Options{Dir: t.TempDir(), Sources: &sources.Sources{}}
	online, err := fetch.New(opts)
	require.NoError(t, err)
	opts.Offline = true
	offline, err := fetch.New(opts)
	require.NoError(t, err)
	return machine{t, online, offline}
}

func (m machine) fetch(f *fetch.Fetcher, s pins.ServiceImage, platform pins.Platform) error {
	return Fetch(m.t.Context(), f, s, platform, func(*Image) {})
}

func (m machine) path(part string) string {
	return filepath.Join(m.online.Dir(), "v1", strings.Replace(part, ":", "/", 1))
}

func (m machine) parts() (all []string) {
	entries, _ := os.ReadDir(m.path("sha256"))
	for _, entry := range entries {
		all = append(all, "sha256:"+entry.Name())
	}
	return all
}

func statusOf(t *testing.T, err error) fetch.Status {
	failure, ok := errors.AsType[*fetch.InputError](err)
	require.True(t, ok, err)
	assert.ErrorContains(t, err, "the image of the service db")
	return failure.Status
}

func TestOnlyTheAskedPlatformIsFetched(t *testing.T) {
	r, m := serviceimagetest.Start(t), newMachine(t)
	var images []v1.Image
	for _, platform := range []pins.Platform{"unknown/unknown", "linux/amd64/v3", "linux/amd64", "linux/arm/v7", "linux/arm64/v8"} {
		images = append(images, serviceimagetest.Image(t, platform, v1.Config{}))
	}
	s := r.Push("db", serviceimagetest.Index(t, images...))
	require.NoError(t, m.fetch(m.online, s, pins.AMD64))
	assert.ElementsMatch(t, append(serviceimagetest.Parts(t, images[2]), s.Digest), m.parts())
	assert.ErrorContains(t, m.fetch(m.offline, s, pins.ARM64), "the cache has no intact copy")

	require.NoError(t, m.fetch(m.online, s, pins.ARM64))
	image, err := InCache(t.Context(), m.offline, s.Pinned(), pins.ARM64)
	require.NoError(t, err)
	assert.Equal(t, pins.ARM64, image.Platform)

	err = m.fetch(m.online, r.Push("db", serviceimagetest.Index(t, images[:4]...)), pins.ARM64)
	assert.Equal(t, fetch.Gone, statusOf(t, err))
	assert.ErrorContains(t, err, "not available for linux/arm64, only for linux/amd64, linux/arm\n")
}

func TestEveryPartIsCheckedAgainstTheLock(t *testing.T) {
	r, image := serviceimagetest.Start(t), serviceimagetest.Image(t, pins.AMD64, v1.Config{})
	s := r.Push("db", serviceimagetest.Index(t, image))
	for _, part := range append(serviceimagetest.Parts(t, image), s.Digest) {
		m := newMachine(t)
		for body, status := range map[string]fetch.Status{"{}": fetch.Mismatch, strings.Repeat(" ", 1<<16): fetch.Mismatch, "": fetch.Gone} {
			r.Answer(part, map[fetch.Status]int{fetch.Mismatch: http.StatusOK, fetch.Gone: http.StatusNotFound}[status], body)
			assert.Equal(t, status, statusOf(t, m.fetch(m.online, s, pins.AMD64)))
			assert.Equal(t, status, statusOf(t, Probe(t.Context(), m.online, s, pins.AMD64)))
			assert.NoFileExists(t, m.path(part))
		}
		r.Before(nil)
		require.NoError(t, m.fetch(m.online, s, pins.AMD64))

		for _, damage := range []func(string) error{func(path string) error { return os.Truncate(path, 9) }, os.Remove} {
			require.NoError(t, damage(m.path(part)))
			assert.ErrorContains(t, m.fetch(m.offline, s, pins.AMD64), "the cache has no intact copy")
			_, err := InCache(t.Context(), m.online, s.Pinned(), pins.AMD64)
			assert.ErrorIs(t, err, ErrNotCached)
			require.NoError(t, m.fetch(m.online, s, pins.AMD64))
			require.NoError(t, m.fetch(m.offline, s, pins.AMD64))
		}
	}
}

func TestADownloadThatIsCutShortIsRepeated(t *testing.T) {
	r, m, image := serviceimagetest.Start(t), newMachine(t), serviceimagetest.Image(t, pins.AMD64, v1.Config{})
	s, layer := r.Push("db", image), serviceimagetest.Parts(t, image)[2]
	var cuts atomic.Int32
	r.Before(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, layer) || cuts.Add(-1) < 0 {
			return false
		}
		w.Header().Set("Content-Length", "1000")
		_, _ = w.Write([]byte("the start"))
		return true
	})
	cuts.Store(attempts)
	assert.Equal(t, fetch.Unreachable, statusOf(t, m.fetch(m.online, s, pins.AMD64)))
	cuts.Store(attempts - 1)
	require.NoError(t, m.fetch(m.online, s, pins.AMD64))
	assert.NoError(t, m.fetch(m.offline, s, pins.AMD64))
}

func TestAnImageBeyondTheLimitsIsRefused(t *testing.T) {
	stored := map[digest.Digest][]byte{}
	store := func(value any) ocispec.Descriptor {
		data, err := json.Marshal(value)
		require.NoError(t, err)
		stored[digest.FromBytes(data)] = data
		return ocispec.Descriptor{Digest: digest.FromBytes(data), Size: int64(len(data))}
	}
	read := func(_ context.Context, p part) ([]byte, error) { return stored[p.digest], nil }
	config := store(ocispec.Platform{OS: "linux", Architecture: "amd64"})
	nested := store(listing{Config: config})
	for range maxDepth {
		nested = store(listing{Manifests: []ocispec.Descriptor{nested}})
	}
	for want, top := range map[string]ocispec.Descriptor{
		"nested too deeply":          nested,
		"manifest is malformed":      store("text"),
		"configuration is malformed": store(listing{Config: store("text")}),
		"not an OCI or Docker":       store(listing{}),
		"limit of 500 entries":       store(listing{Config: config, Layers: make([]ocispec.Descriptor, maxParts+1)}),
		"limit of 32GiB":             store(listing{Config: config, Layers: []ocispec.Descriptor{{Digest: config.Digest, Size: maxLayer + 1}}}),
		"limit of 16MiB":             store(listing{Config: ocispec.Descriptor{Digest: config.Digest, Size: -1}}),
		"not a SHA-256 digest":       store(listing{Config: config, Layers: []ocispec.Descriptor{{Digest: "sha256:../../x"}}}),
	} {
		_, err := resolve(t.Context(), read, "db@"+top.Digest.String(), pins.AMD64)
		assert.ErrorContains(t, err, want)
	}
}
