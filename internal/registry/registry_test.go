package registry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"
)

type served struct{ http.HandlerFunc }

func (s served) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	response := w.Result()
	response.Request = r
	return response, nil
}

// The tag names an index that lists one document many times, and the registry may serve any bytes as that.
func FuzzManifests(f *testing.F) {
	f.Setenv("DOCKER_CONFIG", f.TempDir())
	f.Add(`{"config":{"digest":"` + digest.FromString("config").String() + `"}}`)
	f.Add(`{"config":{"digest":"sha256:../a"},"manifests":[{"digest":"latest"}]}`)
	f.Fuzz(func(t *testing.T, document string) {
		listed, asked := digest.FromString(document), 0
		r, err := Open("registry.example/box", served{func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			if strings.HasSuffix(r.URL.Path, "/manifests/tag") {
				_, _ = w.Write([]byte(`{"manifests":[` + strings.Repeat(`{"digest":"`+listed.String()+`"},`, 2*maxManifests) + `{}]}`))
			} else if strings.Contains(r.URL.Path, "/manifests/") {
				asked++
				_, _ = w.Write([]byte(document))
			}
		}})
		require.NoError(t, err)
		images, _ := r.Manifests(t.Context(), "tag")
		require.Positive(t, asked)
		require.Less(t, asked, maxManifests)
		for config, manifest := range images {
			require.NoError(t, config.Validate())
			require.Equal(t, listed, manifest.Digest)
		}
	})
}
