package web_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/fetch/web"
)

// serve answers the nth request with the nth handler, and later ones with the last.
func serve(t *testing.T, handlers ...http.HandlerFunc) (*httptest.Server, *atomic.Int64) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(requests.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server, &requests
}

func body(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		w.WriteHeader(code)
	}
}

func cutShort(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", "100")
	_, _ = io.WriteString(w, "half")
}

func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func stallsMidway(w http.ResponseWriter, r *http.Request) {
	cutShort(w, r)
	w.(http.Flusher).Flush()
	silent(w, r)
}

func quick() *web.Client {
	return web.New(web.Options{Backoff: time.Millisecond, Stall: 400 * time.Millisecond, Attempts: 3})
}

func TestRetriesWhatMayPass(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		handler http.HandlerFunc
		words   string
	}{
		"502":       {status(502, ""), "502 Bad Gateway"},
		"cut short": {cutShort, "was interrupted"},
		"silent":    {silent, "stalled"},
		"stalled":   {stallsMidway, "stalled"},
		"hung up":   {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			once, _ := serve(t, fault.handler, body("whole"))
			got, err := quick().Get(t.Context(), once.URL, 100)
			require.NoError(t, err)
			assert.Equal(t, "whole", string(got))

			always, _ := serve(t, fault.handler)
			got, err = quick().Get(t.Context(), always.URL, 100)
			assert.Nil(t, got)
			assert.ErrorIs(t, err, web.ErrUnreachable)
			assert.NotErrorIs(t, err, web.ErrNotFound)
			assert.ErrorContains(t, err, fault.words)
			assert.ErrorContains(t, err, "(3 tries)")
		})
	}
}

func TestDoesNotRetryAnAnswer(t *testing.T) {
	t.Parallel()
	for code, kind := range map[int]error{404: web.ErrNotFound, 410: web.ErrNotFound, 401: web.ErrUnreachable, 403: web.ErrUnreachable} {
		server, requests := serve(t, status(code, ""))
		_, err := quick().Get(t.Context(), server.URL, 100)
		assert.ErrorIs(t, err, kind, code)
		assert.EqualValues(t, 1, requests.Load(), code)
	}

	server, requests := serve(t, body("x"))
	own := errors.New("the reader's own")
	assert.Same(t, own, quick().Do(t.Context(), web.Request{URL: server.URL, Limit: 1}, func(*web.Response) error { return own }))
	assert.EqualValues(t, 1, requests.Load())
}

func TestRetryAfterHoldsBackTheWholeHost(t *testing.T) {
	t.Parallel()
	server, requests := serve(t, status(429, "60"), body("too early"))
	client := quick()
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, err := client.Get(ctx, server.URL, 100)
		cancel()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	}
	assert.EqualValues(t, 1, requests.Load())

	server, _ = serve(t, status(429, "86400"))
	_, err := client.Get(t.Context(), server.URL, 100)
	assert.ErrorContains(t, err, "asks for a pause of 24h")
}

func TestLeavesADeadHostAlone(t *testing.T) {
	t.Parallel()
	server, requests := serve(t, silent)
	client := quick()
	for i := range 20 {
		_, err := client.Get(t.Context(), fmt.Sprint(server.URL, "/", i), 100)
		require.ErrorIs(t, err, web.ErrUnreachable)
	}
	assert.LessOrEqual(t, requests.Load(), int64(3))
}

func TestHostLimit(t *testing.T) {
	t.Parallel()
	var now, most atomic.Int64
	server, _ := serve(t, func(http.ResponseWriter, *http.Request) {
		if n := now.Add(1); n > most.Load() {
			most.Store(n)
		}
		time.Sleep(10 * time.Millisecond)
		now.Add(-1)
	})
	client := web.New(web.Options{HostLimits: map[string]int{server.Listener.Addr().String(): 4}})
	var wg sync.WaitGroup
	for range 30 {
		wg.Go(func() {
			_, err := client.Get(t.Context(), server.URL, 100)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.LessOrEqual(t, most.Load(), int64(4))
}

func TestLimit(t *testing.T) {
	t.Parallel()
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	}
	server, requests := serve(t, body("12345"), body("123456"), endless)
	_, err := quick().Get(t.Context(), server.URL, 5)
	require.NoError(t, err)
	for range 2 {
		_, err = quick().Get(t.Context(), server.URL, 5)
		assert.ErrorIs(t, err, web.ErrTooLarge)
	}
	assert.EqualValues(t, 3, requests.Load())
}

func TestAFileLabelledAsGzipKeepsItsBytes(t *testing.T) {
	t.Parallel()
	var tgz bytes.Buffer
	require.NoError(t, gzip.NewWriter(&tgz).Close())
	server, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(tgz.Bytes())
	})
	got, err := quick().Get(t.Context(), server.URL, 100)
	require.NoError(t, err)
	assert.Equal(t, tgz.Bytes(), got)
}

func TestCredentialsGoOnlyWhereTheyBelong(t *testing.T) {
	t.Parallel()
	echo := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Authorization")+r.Referer())
	}
	other, _ := serve(t, echo)
	server, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/away") {
			http.Redirect(w, r, other.URL, http.StatusFound)
			return
		}
		echo(w, r)
	})
	client := web.New(web.Options{Credentials: []web.Credential{{Prefix: server.URL + "/npm/", Authorization: "Bearer token"}}})
	sent := func(address string) string {
		got, err := client.Get(t.Context(), address, 1000)
		require.NoError(t, err)
		return string(got)
	}
	assert.Equal(t, "Bearer token", sent(server.URL+"/npm/package"))
	assert.Empty(t, sent(server.URL+"/npm-other/package"))
	assert.Empty(t, sent(server.URL+"/npm/away?signature=secret"))

	withLogin := strings.Replace(server.URL, "://", "://me:p%40ss@", 1)
	assert.Equal(t, web.Basic("me", "p@ss"), sent(withLogin+"/simple/"))
	assert.Equal(t, web.Basic("me", "p@ss"), sent(server.URL+"/files/a.whl"), "a file that the index links to")
	assert.Empty(t, sent(withLogin+"/away"))
}

func TestTwoLoginsOnOneServer(t *testing.T) {
	t.Parallel()
	server, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user)
	})
	client := quick()
	for _, c := range []struct{ login, path, want string }{
		{"pip:1@", "/api/pypi/simple/a/", "pip"},
		{"npm:2@", "/api/npm/b", "npm"},
		{"pip:1@", "/api/pypi/simple/c/", "pip"},
		{"", "/api/pypi/files/a.whl", "pip"},
		{"", "/api/npm/b/-/b.tgz", "npm"},
		{"third:3@", "/api/npm/b", "third"},
	} {
		got, err := client.Get(t.Context(), strings.Replace(server.URL, "://", "://"+c.login, 1)+c.path, 100)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got), c.path)
	}
}

func TestErrorsShowNoCredentials(t *testing.T) {
	t.Parallel()
	refusing, _ := serve(t, status(401, ""))
	closed, _ := serve(t, silent)
	closed.Close()
	for _, address := range []string{
		strings.Replace(refusing.URL, "://", "://secret:secret@", 1) + "/x?token=secret",
		strings.Replace(closed.URL, "://", "://secret@", 1),
		"https://me:secret/with#odd%characters@mirror.invalid/x",
		"me:secret@mirror.invalid/x",
		"ftp://me:secret@mirror.invalid/x",
	} {
		_, err := quick().Get(t.Context(), address, 100)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
	assert.NotContains(t, fmt.Sprintf("%+v", web.Options{Credentials: []web.Credential{{Authorization: "secret"}}}), "secret")
}

func TestPrivateCA(t *testing.T) {
	plain, _ := serve(t, body("unencrypted"))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/downgrade" {
			http.Redirect(w, r, plain.URL, http.StatusFound)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	get := func(opts web.Options, path string) error {
		_, err := web.New(opts).Get(t.Context(), server.URL+path, 1000)
		return err
	}
	assert.ErrorContains(t, get(web.Options{}, "/"), "SSL_CERT_FILE")

	bundle := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	assert.NoError(t, get(web.Options{CAFiles: []string{"/stale/setting", bundle}}, "/"))
	t.Setenv("SSL_CERT_FILE", bundle)
	assert.NoError(t, get(web.Options{}, "/"))
	assert.ErrorContains(t, get(web.Options{}, "/downgrade"), "unencrypted address")
	t.Setenv("SSL_CERT_FILE", bundle+".missing")
	assert.ErrorContains(t, get(web.Options{}, "/"), "SSL_CERT_FILE: open")
}

func TestProxy(t *testing.T) {
	proxy, _ := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "http_proxy": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	got, err := quick().Get(t.Context(), "http://mirror.invalid/file", 100)
	require.NoError(t, err)
	assert.Equal(t, "http://mirror.invalid/file", string(got))
}

func TestOffline(t *testing.T) {
	t.Parallel()
	server, requests := serve(t, body("x"))
	client := web.New(web.Options{Offline: true})
	_, err := client.Get(t.Context(), server.URL, 100)
	assert.ErrorIs(t, err, web.ErrOffline)
	_, err = client.HTTP().Get(server.URL)
	assert.ErrorIs(t, err, web.ErrOffline)
	assert.Zero(t, requests.Load())
}

func FuzzJoinEscapesOnce(f *testing.F) {
	for _, seed := range []string{"pool/main/g/gcc/g++_1%3a1.0+ds-1~b_all.deb", "a b/c?d#e", "1:1.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		joined := web.Join("https://mirror.invalid/debian/", path)
		u, err := url.Parse(joined)
		require.NoError(t, err)
		assert.Equal(t, "/debian/"+strings.TrimLeft(path, "/"), u.Path)
		assert.NotContains(t, joined, "+")
	})
}

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{"", "a/b", "a#b", "a?b", "%zz", "a@b", "1/x", "1#", "1?", " "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, odd string) {
		assert.NotContains(t, web.Redact("https://me:"+odd+"secret@mirror.invalid/x"), "secret")
	})
}
