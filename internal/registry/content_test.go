package registry

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func TestDocumentsAreCheckedAndBounded(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	const manifestText, configText = `{"schemaVersion":2}`, `{"os":"linux"}`
	hugeText := strings.Repeat(" ", maxDocument+1)
	manifest, config := digest.FromString(manifestText), digest.FromString(configText)
	huge, swapped := digest.FromString(hugeText), digest.FromString("other")
	stored := map[digest.Digest]string{manifest: manifestText, config: configText, huge: hugeText, swapped: configText}
	r, err := Open("registry.example/box", served{func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		_, _ = w.Write([]byte(stored[digest.Digest(path.Base(r.URL.Path))]))
	}})
	require.NoError(t, err)

	documents, err := r.Documents(t.Context(), manifest, config)
	require.NoError(t, err)
	assert.Equal(t, map[digest.Digest][]byte{manifest: []byte(manifestText), config: []byte(configText)}, documents)
	for bad, want := range map[digest.Digest]error{huge: files.ErrTooLarge, swapped: ErrMismatch} {
		_, err = r.Documents(t.Context(), bad, config)
		assert.ErrorIs(t, err, want)
		_, err = r.Documents(t.Context(), manifest, bad)
		assert.ErrorIs(t, err, want)
	}
}
