package fakeengine

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

// Disguise changes what passes through a [Proxy]. Any field may be nil.
type Disguise struct {
	Info   func(*system.Info)
	Create func(*container.CreateRequest)
	// Fail has the errors that some calls, by their [Call], get instead of an answer.
	Fail map[string]string
	// Hang is a call that is never answered.
	Hang string
}

// Proxy stands in front of the machine's engine.
type Proxy struct {
	// Host is for DOCKER_HOST.
	Host string

	frozen sync.RWMutex
	t      testing.TB
}

// StartProxy serves a proxy until the test ends.
func StartProxy(t testing.TB, disguise Disguise) *Proxy {
	testbox.Long(t)
	engine, err := client.New(client.FromEnv)
	require.NoError(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	p := &Proxy{t: t}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", client.DummyHost
			if disguise.Create != nil && strings.HasSuffix(r.In.URL.Path, "/containers/create") {
				r.Out.Body, r.Out.ContentLength = edit(t, r.In.Body, disguise.Create)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			if disguise.Info != nil && Call(r.Request) == "info" {
				r.Body, r.ContentLength = edit(t, r.Body, disguise.Info)
				r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))
			}
			return nil
		},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return engine.Dialer()(ctx)
		}},
		ErrorLog: log.New(io.Discard, "", 0),
	}
	p.Host = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if message, fails := disguise.Fail[Call(r)]; fails {
			http.Error(w, message, http.StatusInternalServerError)
			return
		}
		if disguise.Hang != "" && Call(r) == disguise.Hang {
			Hang(r)
			return
		}
		proxy.ServeHTTP(w, r)
	}), func(l net.Listener) net.Listener { return freezableListener{l, p} })
	return p
}

func edit[T any](t testing.TB, body io.ReadCloser, change func(*T)) (io.ReadCloser, int64) {
	defer func() { _ = body.Close() }()
	var value T
	assert.NoError(t, json.NewDecoder(body).Decode(&value))
	change(&value)
	data, err := json.Marshal(value)
	assert.NoError(t, err)
	return io.NopCloser(bytes.NewReader(data)), int64(len(data))
}

// Freeze does to the proxy's clients what SIGSTOP to the engine would: they can
// connect, and no byte moves until thaw is called or the test ends.
func (p *Proxy) Freeze() (thaw func()) {
	p.frozen.Lock()
	thaw = sync.OnceFunc(p.frozen.Unlock)
	p.t.Cleanup(thaw)
	return thaw
}

func (p *Proxy) awaitThaw() {
	p.frozen.RLock()
	defer p.frozen.RUnlock()
}

type freezableListener struct {
	net.Listener
	proxy *Proxy
}

func (l freezableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return freezableConn{conn.(*net.UnixConn), l.proxy}, nil
}

type freezableConn struct {
	*net.UnixConn
	proxy *Proxy
}

func (c freezableConn) Read(p []byte) (int, error) {
	defer c.proxy.awaitThaw()
	return c.UnixConn.Read(p)
}

func (c freezableConn) Write(p []byte) (int, error) {
	c.proxy.awaitThaw()
	return c.UnixConn.Write(p)
}
