package gateway

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
)

func TestASourceIsOnlyRead(t *testing.T) {
	for given, requests := range map[Source]map[string]bool{
		{SourceFiles, "https://api.example/maven2/"}: {"GET /maven2/a/b.jar": true, "HEAD /maven2/a": true, "PUT /maven2/a/b.jar": false, "GET /admin": false},
		{SourceFiles, "https://*.example"}:           {"GET /any": true, "DELETE /any": false},
		{SourcePython, "https://api.example/team/+simple"}: {
			"GET /team/+simple/pip/": true, "GET /team/+f/pip.whl": true, "POST /team/": false, "GET /other/+simple/": false,
		},
		{SourcePython, "https://api.example/simple"}: {
			"GET /packages/00/pip.whl.metadata": true, "GET /packages/00/pip.tar.gz": true, "GET /pypi/pip/25.0/json": true, "GET /admin/tokens": false,
		},
		{SourceNPM, "https://api.example/npm"}: {
			"GET /acme/private/-/archive/main/private.tgz": false,
			"GET /npm/@acme%2fa":                           true, "GET /projects/7/npm/@acme/a/-/@acme/a-1.tgz": true, "POST /npm/-/npm/v1/security/advisories/bulk": true,
			"PUT /npm/a": false, "POST /npm/-/npm/v1/tokens": false, "POST /npm/-/npm/v1/security/audits/../../tokens": false, "GET /projects/7/variables": false,
		},
		{SourceGit, "https://api.example/acme/shop.git"}: {
			"GET /acme/shop.git/info/refs?service=git-upload-pack": true, "POST /acme/shop/git-upload-pack": true, "GET /acme/shop.git/objects/info/packs": true,
			"GET /acme/shop.git/info/refs?service=git-receive-pack": false, "POST /acme/shop.git/git-receive-pack": false,
			"GET /acme/shop.git/info/refs?service=git-upload-pack&service=git-receive-pack": false,
			"POST /other/shop.git/git-upload-pack":                                          false, "GET /acme/shop/issues": false,
		},
	} {
		g := newGateway(t, Config{Routes: Routes{Proxy: true, Sources: []Source{given}}})
		for request, admitted := range requests {
			method, uri, _ := strings.Cut(request, " ")
			req := requestTo(method, uri)
			from, err := g.policy.judge(req, api)
			assert.Equal(t, admitted, err == nil && from != nil, "%s to %v", request, given)
			req.ContentLength = 1
			_, err = g.policy.judge(req, api)
			assert.Equal(t, admitted && method == "POST", err == nil, "%s with a body", request)
		}
	}
}

func TestALoginGoesOnlyWithAReadOverTLS(t *testing.T) {
	t.Parallel()
	const password = "the-password-of-the-index"
	login := web.Basic("me", password)
	c := Config{Routes: Routes{Allow: []string{"npm.example.com"}, Sources: []Source{{SourceNPM, "https://npm.example.com/team"}}}}
	c.Credentials = loginAt("https://npm.example.com/team", "me", password)
	r := siteRig(t, c, func(w http.ResponseWriter, req *http.Request) {
		sent := req.Header.Get("Authorization")
		_, _ = fmt.Fprint(w, sent == login, " ", sent, " ", password)
	})
	for request, want := range map[string]string{
		"GET /team/a": `^true Basic \*+ \*+$`, "GET /files/npm/a/-/a.tgz": "^true", "PUT /team/a": "^false  ", "GET /other/a": "^false  ",
	} {
		method, path, _ := strings.Cut(request, " ")
		_, body := send(t, r.trustingClient(true), method, "https://npm.example.com"+path)
		assert.Regexp(t, want, body, request)
	}

	g := newGateway(t, Config{Routes: Routes{Proxy: true}, Credentials: loginAt("http://npm.example.com", "me", password)})
	assert.Empty(t, g.logins)
}

func TestASourcesRedirectAdmitsThatAddressAlone(t *testing.T) {
	t.Parallel()
	c := Config{Routes: Routes{Allow: []string{"GET ruled.example.com"}, Sources: []Source{{SourceFiles, "https://go.example.com"}}}}
	r := siteRig(t, c, func(w http.ResponseWriter, req *http.Request) {
		if to := req.URL.Query().Get("to"); to != "" {
			http.Redirect(w, req, to, http.StatusFound)
			return
		}
		sayRequest(w, req)
	})
	client := r.trustingClient(true)
	_, body := send(t, client, "GET", "https://go.example.com/?to=https://cloud.example.com/bucket/a.zip%3Fsig=1")
	require.Equal(t, "GET cloud.example.com/bucket/a.zip?sig=1", body)
	for _, request := range []string{
		"GET https://cloud.example.com/bucket/a.zip?sig=2", "GET https://cloud.example.com/mine/a.zip?sig=1", "PUT https://cloud.example.com/bucket/a.zip?sig=1",
		"GET https://go.example.com/?to=https://10.0.0.1/", "GET https://go.example.com/?to=http://localhost:1/", "GET https://ruled.example.com/?to=https://more.example.com/",
	} {
		method, address, _ := strings.Cut(request, " ")
		resp, _ := send(t, client, method, address)
		assert.Equal(t, http.StatusForbidden, resp.StatusCode, request)
	}
}

func TestASandboxOfAnEarlierReleaseKeepsItsTunnels(t *testing.T) {
	t.Parallel()
	r := siteRig(t, Config{Routes: Routes{Legacy: true, Sources: []Source{{SourcePython, "https://index.example.com/simple"}}}}, func(w http.ResponseWriter, req *http.Request) {
		switch req.Host {
		case "index.example.com":
			_, _ = fmt.Fprint(w, `<a href="https://files.example.com/pip.whl">`)
		case "files.example.com":
			http.Redirect(w, req, "https://cloud.example.com/pip.whl", http.StatusFound)
		default:
			sayRequest(w, req)
		}
	})
	assert.Empty(t, r.Certificate())
	resp, body := send(t, r.client(serviceProxy), "GET", "https://files.example.com/a.whl")
	assert.Equal(t, "GET cloud.example.com/pip.whl", body)
	assert.NotContains(t, resp.TLS.PeerCertificates[0].Issuer.String(), "boxbuild")
	status, _ := r.get("https://unlisted.example.com")
	assert.Contains(t, status, "boxbuild allow unlisted.example.com")
	assert.ErrorContains(t, r.Allow("GET unlisted.example.com"), "allow the whole host")
}

func TestAFetchFollowsARepositoryThatHasMoved(t *testing.T) {
	t.Parallel()
	r := siteRig(t, Config{Routes: Routes{Sources: []Source{{SourceGit, "https://git.example.com/acme/shop.git"}}}}, func(w http.ResponseWriter, req *http.Request) {
		if moved := strings.Replace(req.RequestURI, "shop", "store", 1); moved != req.RequestURI {
			http.Redirect(w, req, moved, http.StatusMovedPermanently)
			return
		}
		sayRequest(w, req)
	})
	client := r.trustingClient(true)
	send(t, client, "GET", "https://git.example.com/acme/shop.git/info/refs?service=git-upload-pack")
	for service, want := range map[string]int{"git-upload-pack": http.StatusOK, "git-receive-pack": http.StatusForbidden} {
		resp, _ := send(t, client, "POST", "https://git.example.com/acme/store.git/"+service)
		assert.Equal(t, want, resp.StatusCode, service)
	}
}

func TestALoginDoesNotChangeTheBytesOfAnArchive(t *testing.T) {
	t.Parallel()
	const password = "the-password-of-the-index"
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, strings.Repeat(password, 9))
	require.NoError(t, w.Close())
	c := Config{Routes: Routes{Sources: []Source{{SourceFiles, "https://files.example.com"}}}, Credentials: loginAt("https://files.example.com", "me", password)}
	r := siteRig(t, c, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	})
	for path, want := range map[string]string{"/a.tar.gz": packed.String(), "/page": strings.Repeat("*", 9*len(password))} {
		_, body := send(t, r.trustingClient(true), "GET", "https://files.example.com"+path, "Accept-Encoding", "identity")
		assert.Equal(t, want, body, path)
	}
}

func TestAPathsTokenStaysInTheGateway(t *testing.T) {
	t.Parallel()
	const token, masked = "h7KqW2mZpX4vLb9N", "xxxxxxxxxxxxxxxx"
	const index = "https://index.example.com/"
	c := Config{Routes: Routes{Allow: []string{"index.example.com"}, Sources: []Source{{SourcePython, index + masked + "/simple"}}}}
	c.Credentials.Logins = []web.Credential{{Prefix: index + masked + "/simple", Real: index + token + "/simple"}}
	r := siteRig(t, c, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/" + token + "/simple/moved":
			http.Redirect(w, req, "/"+token+"/simple/a", http.StatusFound)
		case "/" + token + "/simple/pip/":
			_, _ = fmt.Fprint(w, `<a href="https://cloud.example.com/pip.whl">`)
		default:
			_, _ = fmt.Fprint(w, strings.Contains(req.URL.Path, token), " ", strings.Replace(req.Host, "index.example.com", token, 1))
		}
	})
	for request, want := range map[string]string{
		"GET " + index + masked + "/simple/a":     "true " + masked,
		"GET " + index + masked + "/simple/moved": "true " + masked,
		"GET " + index + masked + "/files/a.whl":  "true " + masked,
		"GET " + index + token + "/simple/a":      "true " + token,
		// None of these is a read on the index's own server.
		"PUT " + index + masked + "/simple/a":                "false " + masked,
		"GET " + index + masked + "/admin":                   "false " + masked,
		"GET https://cloud.example.com/" + masked + "/a.whl": "false cloud.example.com",
	} {
		method, address, _ := strings.Cut(request, " ")
		resp, body := send(t, r.trustingClient(true), method, address)
		assert.Equal(t, want, body, request)
		assert.Equal(t, strings.Contains(address, token), strings.Contains(resp.Request.URL.Path, token), request)
	}
}
