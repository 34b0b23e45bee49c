package doctor

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/sources"
	"boxbuild/pins"
)

func TestTheCondaMirrorIsAskedForAPin(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/full/noarch/a-1-0.conda" {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	locked := pins.Conda{Channel: server.URL + "/public", Packages: []pins.CondaPackage{{File: "noarch/a-1-0.conda"}}}
	for folder, want := range map[string]Status{"/full": OK, "/empty": Failed} {
		t.Setenv(sources.CondaSetting, strings.Replace(server.URL, "://", "://me:s3cret@", 1)+folder)
		found, err := sources.Find()
		require.NoError(t, err)
		got := examineConda(t.Context(), found.Client(), found, locked)
		assert.Equal(t, want, got.Status, got)
		assert.Contains(t, got.Detail, "(from "+sources.CondaSetting+")")
		assert.NotContains(t, got.Detail, "s3cret")
	}
}
