package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
)

func TestFileHostsAreLearnedFromTheIndex(t *testing.T) {
	t.Parallel()
	for _, project := range []string{"pip", "in-house"} {
		var asked atomic.Int32
		storage := serve(t, func(w http.ResponseWriter, req *http.Request) {
			assert.Empty(t, req.Header.Get("Authorization"), "the index's login is not for other hosts")
			_, _ = io.WriteString(w, "wheel")
		})
		files := serve(t, func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, "http://"+named("storage.example", storage)+req.URL.Path, http.StatusFound)
		})
		index := serve(t, func(w http.ResponseWriter, req *http.Request) {
			asked.Add(1)
			switch user, password, _ := req.BasicAuth(); {
			case user+":"+password != "me:secret":
				w.WriteHeader(http.StatusUnauthorized)
			case req.URL.Path == "/simple/":
				_, _ = fmt.Fprintf(w, `<a href="%s/">a project</a>`, project)
			case req.URL.Path == "/simple/"+project+"/":
				_, _ = fmt.Fprintf(w, `<A HREF='http://%s/a.whl#sha256=00'>a.whl</A>`, named("files.example", files))
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		r := newRig(t, Config{Routes: Routes{Proxy: true, Sources: []Source{{SourcePython, "http://" + named("localhost", index) + "/simple"}}}, Credentials: loginAt(index.URL, "me", "secret")})

		status, _ := r.get("http://" + named(contract.HostName, index) + "/simple/")
		assert.Contains(t, status, "200", "the gateway adds the login")
		assert.EqualValues(t, 1, asked.Load(), "nothing is learned before it is needed")
		_, body := r.get("http://" + named("files.example", files) + "/b.whl")
		assert.Equal(t, "wheel", body)

		before := asked.Load()
		for _, hostport := range []string{named("other.example", files), named("files.example", storage), named("127.0.0.1", files)} {
			status, _ = r.get("http://" + hostport)
			assert.Contains(t, status, "not on the allowlist")
		}
		assert.Equal(t, before, asked.Load())
	}
}

func TestLearningAdmitsNoMoreOfAServerThanItsFiles(t *testing.T) {
	t.Parallel()
	sources := []Source{{SourcePython, "https://forge.example.com/api/projects/shop/pypi/simple"}, {SourceCargo, "https://crates.example.com"}}
	r := siteRig(t, Config{Routes: Routes{Sources: sources}}, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/api/projects/shop/pypi/simple/pip/":
			http.Redirect(w, req, "https://cloud.example.com/acme/pip.html", http.StatusFound)
		case "/acme/pip.html":
			_, _ = io.WriteString(w, `<a href="https://forge.example.com/api/projects/7/pypi/files/00/pip.whl">`)
		case "/config.json":
			_, _ = io.WriteString(w, `{"dl": "https://cloud.example.com/crates/{crate}"}`)
		}
	})
	for address, admitted := range map[string]bool{
		"forge.example.com/api/projects/7/pypi/files/11/a.tar.gz": true, "cloud.example.com/crates/a": true,
		"forge.example.com/api/projects/7/variables": false, "forge.example.com/api/projects/99/archive.zip": false, "cloud.example.com/stranger/a.whl": false,
	} {
		resp, _ := send(t, r.trustingClient(true), "GET", "https://"+address)
		assert.Equal(t, admitted, resp.StatusCode == http.StatusOK, address)
	}
}

func TestACargoIndexAdmitsItsDownloadsAndNoMoreOfItsServer(t *testing.T) {
	t.Parallel()
	for _, downloads := range []string{"/api/crates", "/api/crates/pkg-{crate}/{version}"} {
		index := serve(t, func(w http.ResponseWriter, req *http.Request) {
			if _, password, _ := req.BasicAuth(); password != "secret" {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = fmt.Fprintf(w, `{"dl": "http://%s%s"}`, req.Host, downloads)
		})
		r := newRig(t, Config{Routes: Routes{Proxy: true, Sources: []Source{{SourceCargo, index.URL + "/index"}}}, Credentials: loginAt(index.URL+"/index", "me", "secret")})
		for path, want := range map[string]string{"/api/crates/pkg-alpha/1.0.0": "200", "/api/users": "403"} {
			status, _ := r.get("http://" + named(contract.HostName, index) + path)
			assert.Contains(t, status, want, path)
		}
	}
}

func TestAnIndexThatIsDownIsReportedAndNotHammered(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	index := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true, Sources: []Source{{SourcePython, index.URL}}}, Credentials: loginAt(index.URL, "me", "secret")})
	for range 3 {
		status, _ := r.get("http://" + named("files.example", index))
		assert.Contains(t, status, "boxbuild allow files.example")
	}
	r.stop()
	assert.EqualValues(t, 1, asked.Load())
	assert.Contains(t, r.Summary(), "could not learn where the index at "+named("127.0.0.1", index)+" keeps its files: it answered 503")
	assert.NotContains(t, r.Summary(), "secret")
}

func FuzzIndexLinks(f *testing.F) {
	f.Add(`<base href="//files.example/"><a href="../a.whl?x=1&amp;y=2">a</a><a href="file:///etc/passwd"><a href="%">`)
	f.Fuzz(func(t *testing.T, page string) {
		links, err := parseLinks(strings.NewReader(page), &url.URL{Scheme: "https", Host: "index.example", Path: "/simple/pip/"})
		require.NoError(t, err)
		for _, link := range links {
			require.Contains(t, []string{"http", "https"}, link.Scheme)
		}
	})
}
