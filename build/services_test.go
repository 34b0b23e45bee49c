package build

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/serviceimage/serviceimagetest"
	"boxbuild/pins"
)

// withService is the stock lock with one service's image.
func withService(s pins.ServiceImage) pins.Lock {
	l := pins.Locked()
	l.Declaration.ServiceImages, l.Boxes = map[string]string{s.Name: s.Ref}, slices.Clone(l.Boxes)
	for i := range l.Boxes {
		l.Boxes[i].ServiceImages = []pins.ServiceImage{s}
	}
	return l
}

func TestServiceImagesAreVerifiedWithNoEngine(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	noEngine := "unix://" + filepath.Join(t.TempDir(), "s")
	online, offline := New(Options{Host: noEngine}), New(Options{Host: noEngine, Offline: true})
	registry, image := serviceimagetest.Start(t), serviceimagetest.Image(t, pins.AMD64, v1.Config{})
	s := registry.Push("db", serviceimagetest.Index(t, image))
	amd64, arm64 := VerifyOptions{Choice: Choice{Platform: pins.AMD64}}, VerifyOptions{Choice: Choice{Platform: pins.ARM64}}
	verify := func(c *Client, l pins.Lock, opts VerifyOptions, overall, own string) (*Report, string) {
		t.Helper()
		r, err := c.Verify(t.Context(), l.Declaration, l, opts)
		require.NoError(t, err)
		check := r.Checks[len(r.Checks)-1]
		require.Equal(t, []string{overall, checkServices, own}, []string{r.Status, check.Name, check.Status}, r)
		return r, check.Detail
	}
	l := withService(s)

	_, detail := verify(online, l, amd64, statusOK, statusOK)
	assert.Contains(t, detail, "db in its registry")
	verify(offline, l, VerifyOptions{NoImage: true}, statusOK, statusSkipped)
	r, _ := verify(offline, l, amd64, statusIncomplete, statusIncomplete)
	require.Len(t, r.Unreachable, 1)
	assert.Equal(t, "db", r.Unreachable[0].Pin)
	assert.Contains(t, r.Unreachable[0].Reason, s.Pinned())

	r, _ = verify(online, l, arm64, statusDrifted, statusDrifted)
	assert.Equal(t, []Difference{{checkServices, pins.KindService, "db", "", "an image for linux/arm64", "linux/amd64 in its registry"}}, r.Differences)
	_, detail = verify(online, withService(registry.Push("lone", image)), arm64, statusOK, statusOK)
	assert.Contains(t, detail, "lone in its registry (for linux/amd64, so it needs emulation)")
	registry.Answer(s.Digest, http.StatusOK, "{}")
	verify(online, l, amd64, statusDrifted, statusDrifted)
	registry.Answer(s.Digest, http.StatusNotFound, "")
	r, _ = verify(online, l, amd64, statusIncomplete, statusIncomplete)
	assert.Contains(t, r.Unreachable[0].Reason, "boxbuild pins update service")

	registry.Before(nil)
	box := pins.Box{Platform: pins.AMD64, ServiceImages: []pins.ServiceImage{s}}
	fetcher, err := online.fetcher()
	require.NoError(t, err)
	require.NoError(t, online.fetchServices(t.Context(), fetcher, box))
	registry.Close()
	_, detail = verify(offline, l, amd64, statusOK, statusOK)
	assert.Contains(t, detail, "db in the cache")

	// A lock must not say one digest where another would run.
	other := s
	other.Digest = digest.FromString("other").String()
	l.Boxes[len(l.Boxes)-1].ServiceImages = []pins.ServiceImage{other}
	verify(offline, l, amd64, statusDrifted, statusSkipped)
	other.Ref = s.Pinned()
	verify(offline, withService(other), amd64, statusDrifted, statusSkipped)
}

func TestResolvingRepairsAServiceDigestThatWasEdited(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s := serviceimagetest.Start(t).Push("db", serviceimagetest.Image(t, pins.AMD64, v1.Config{}))
	want := withService(s)
	for _, edit := range []string{"sha256:abc", digest.FromString("other").String()} {
		for _, box := range []int{0, len(want.Boxes) - 1} {
			edited := withService(s)
			edited.Boxes[box].ServiceImages[0].Digest = edit
			resolved, err := New(Options{}).Resolve(t.Context(), want.Declaration, ResolveOptions{From: edited})
			require.NoError(t, err)
			for _, box := range resolved.Lock.Boxes {
				assert.Equal(t, []pins.ServiceImage{s}, box.ServiceImages, edit)
			}
		}
	}
}
