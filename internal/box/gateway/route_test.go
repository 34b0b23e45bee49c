package gateway

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestCompanyProxy(t *testing.T) {
	t.Parallel()
	secure := serveTLS(t, sayHost)
	var asked testbox.Buffer
	company := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintln(&asked, req.Method, req.Host)
		switch {
		case req.Header.Get("Proxy-Authorization") != "Basic bWU6c2VjcmV0", req.Host == "banned.example:443":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case req.Method != http.MethodConnect:
			_, _ = io.WriteString(w, "proxied "+req.RequestURI)
		default:
			server, err := net.Dial("tcp", secure.Listener.Addr().String())
			if assert.NoError(t, err) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
				splice(t.Context(), conn, server, newEntry(""))
			}
		}
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: []string{"*.example"}}, Provider: at("http://models.example/v1")}, func(g *Gateway) {
		g.companyProxy = func(*url.URL) (*url.URL, error) {
			return url.Parse("http://me:secret@" + company.Listener.Addr().String())
		}
		g.policy.lookup = func(_ context.Context, name string) ([]netip.Addr, error) {
			if name == "inward.example" {
				return loopbacks, nil
			}
			return nil, &net.DNSError{Name: name, IsNotFound: true}
		}
	})

	_, body := r.get("https://allowed.example/")
	assert.Equal(t, "allowed.example", body)
	_, body = r.get("http://allowed.example/a;b?c;d")
	assert.Equal(t, "proxied http://allowed.example/a;b?c;d", body)
	_, body = r.raw(serviceProvider, "GET /models HTTP/1.1\r\nHost: x\r\n\r\n")
	assert.Equal(t, "proxied http://models.example/v1/models", body)
	status, _ := r.get("https://banned.example/")
	assert.Contains(t, status, "through the host's proxy "+company.Listener.Addr().String()+": it answered 407")
	status, _ = r.get("https://inward.example/")
	assert.Contains(t, status, "resolves to ::1, an address of the host")
	status, _ = r.get("https://unlisted.invalid/")
	assert.Contains(t, status, "not on the allowlist")

	r.stop()
	assert.Equal(t, "CONNECT allowed.example:443\nGET allowed.example\nGET models.example\nCONNECT banned.example:443\n", asked.String())
	assert.NotContains(t, r.log.String(), "secret")
}

func TestPipsProxyServesTheIndexAndItsFilesAlone(t *testing.T) {
	t.Parallel()
	pips := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprintf(w, `<a href="http://files.example/pip.whl">proxied %s`, req.Host)
	})
	other := serve(t, sayHost)
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: allowing("other.example", other), Sources: []Source{{SourcePython, "http://index.example/simple"}}}, IndexProxy: pips.URL}, func(g *Gateway) {
		g.policy.lookup = func(_ context.Context, name string) ([]netip.Addr, error) {
			if name == "other.example" {
				return loopbacks[:1], nil
			}
			return nil, &net.DNSError{Name: name, IsNotFound: true}
		}
	})
	for _, host := range []string{"index.example", "files.example"} {
		_, body := r.get("http://" + host + "/simple/")
		assert.Contains(t, body, "proxied "+host)
	}
	_, body := r.get("http://" + named("other.example", other) + "/")
	assert.Equal(t, named("other.example", other), body)
}

func TestOtherKindsOfCompanyProxy(t *testing.T) {
	t.Parallel()
	echo := func(conn net.Conn) { _, _ = io.Copy(conn, conn) }
	overTLS := serveTLS(t, func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "allowed.example:443", req.RequestURI)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		echo(conn)
	})
	socks := accept(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		// RFC 1928 and 1929: the methods, the login, the destination.
		for _, step := range [][2]string{
			{"\x05\x02\x00\x02", "\x05\x02"},
			{"\x01\x02me\x06secret", "\x01\x00"},
			{"\x05\x01\x00\x03\x0fallowed.example\x01\xbb", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
		} {
			got := make([]byte, len(step[0]))
			_, _ = io.ReadFull(conn, got)
			assert.Equal(t, step[0], string(got))
			_, _ = io.WriteString(conn, step[1])
		}
		echo(conn)
	})
	trusted := x509.NewCertPool()
	trusted.AddCert(overTLS.Certificate())

	for _, address := range []string{overTLS.URL, "socks5://me:secret@" + socks.Addr().String()} {
		proxy, err := url.Parse(address)
		require.NoError(t, err)
		conn, err := route{
			target: target{host: "allowed.example", port: 443}, proxy: proxy,
			roots: func() (*x509.CertPool, error) { return trusted, nil },
		}.dial(t.Context())
		require.NoError(t, err)
		_, err = io.WriteString(conn, "ping")
		require.NoError(t, err)
		got, err := io.ReadAll(io.LimitReader(conn, 4))
		require.NoError(t, err)
		assert.Equal(t, "ping", string(got))
		require.NoError(t, conn.Close())
	}
}
