package npm

import (
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/git-pkgs/purl"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
)

const metadata = `{"dist-tags": {"latest": "2.0.0"}, "versions": {
"1.0.0": {"deprecated": "use 2", "dist": {"tarball": "https://files.example/1.tgz", "shasum": "ab"}},
"2.0.0": {"deprecated": false, "dist": {"tarball": "/2.tgz", "integrity": "sha512-x"}},
"3.0.0": {}}}`

func TestRelease(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{"/npm/@scope%2Ftool": metadata, "/npm/login": "<html>"}[r.URL.EscapedPath()])
	}))
	defer server.Close()
	registry := Registry{Web: web.New(web.Options{}), URL: server.URL + "/npm/"}

	release, err := registry.Release(t.Context(), "@scope/tool", "latest")
	require.NoError(t, err)
	assert.Equal(t, Release{Version: "2.0.0", Tarball: server.URL + "/2.tgz", Integrity: "sha512-x"}, release)
	release, err = registry.Release(t.Context(), "@scope/tool", "1.0.0")
	require.NoError(t, err)
	assert.Equal(t, Release{Version: "1.0.0", Tarball: "https://files.example/1.tgz", SHA1: "ab", Deprecated: "use 2"}, release)

	_, err = registry.Release(t.Context(), "@scope/tool", "9.9.9")
	assert.ErrorIs(t, err, web.ErrNotFound)
	assert.ErrorContains(t, err, `the latest is "2.0.0"`)
	_, err = registry.Release(t.Context(), "@scope/tool", "3.0.0")
	assert.ErrorContains(t, err, "no usable tarball")
	_, err = registry.Release(t.Context(), "login", "1.0.0")
	assert.ErrorContains(t, err, "check NPM_CONFIG_REGISTRY")
}

func TestAProxyThatRewritesNoAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"versions": {"1.0.0": {"dist": {"tarball": "%s/tool/-/tool-1.0.0.tgz"}}}}`, purl.DefaultRegistry("npm"))
	}))
	defer server.Close()
	release, err := Registry{Web: web.New(web.Options{}), URL: server.URL + "/npm"}.Release(t.Context(), "tool", "1.0.0")
	require.NoError(t, err)
	assert.Equal(t, server.URL+"/npm/tool/-/tool-1.0.0.tgz", release.Tarball)
}

func TestVerifyTakesTheStrongestDigest(t *testing.T) {
	data, path := []byte("tarball"), filepath.Join(t.TempDir(), "x.tgz")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	sum := sha512.Sum512(data)
	strong, weak := "sha512-"+base64.StdEncoding.EncodeToString(sum[:]), fmt.Sprintf("%X", sha1.Sum(data))

	assert.NoError(t, Release{Integrity: "sha1-x " + strong}.Verify(path))
	assert.NoError(t, Release{SHA1: weak}.Verify(path))
	assert.ErrorContains(t, Release{Integrity: "sha512-x", SHA1: weak}.Verify(path), "does not match")
	assert.ErrorContains(t, Release{}.Verify(path), "does not match")
}

func FuzzParseRelease(f *testing.F) {
	f.Add(metadata, "latest")
	f.Add("null", "")
	f.Fuzz(func(t *testing.T, body, version string) {
		doc, _ := Registry{}.parsePackage(&url.URL{Scheme: "https", Host: "registry.example"}, strings.NewReader(body))
		if release, err := doc.release(version); err == nil {
			assert.NotEmpty(t, release.Tarball)
		}
	})
}
