package gateway

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/testbox"
)

// serveSite serves HTTP/1.1 and HTTP/2 with a certificate for example.com and its subdomains, and returns the file of its CA.
func serveSite(t *testing.T, handler http.Handler) (server *httptest.Server, caFile string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog, server.TLS = quiet, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server, caFile
}

// siteRig is a gateway for which every name leads to handler.
func siteRig(t *testing.T, c Config, handler http.HandlerFunc) *rig {
	server, ca := serveSite(t, handler)
	c.Proxy, c.CAFiles = true, []string{ca}
	return newRig(t, c, through(t, server.Listener.Addr()))
}

// trustingClient trusts only the gateway's CA.
func (r *rig) trustingClient(http2 bool) *http.Client {
	client := r.client(serviceProxy)
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig, transport.ForceAttemptHTTP2 = r.trust(), http2
	return client
}

func (r *rig) trust() *tls.Config {
	pool := x509.NewCertPool()
	require.True(r.t, pool.AppendCertsFromPEM([]byte(r.Certificate())))
	return &tls.Config{RootCAs: pool}
}

// send takes headers as a name and a value in turn.
func send(t *testing.T, client *http.Client, method, address string, header ...string) (*http.Response, string) {
	t.Helper()
	var body io.Reader
	if method == http.MethodPost || method == http.MethodPut {
		body = strings.NewReader(strings.Repeat("x", 1<<20))
	}
	req, err := http.NewRequest(method, address, body)
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := client.Do(req)
	require.NoError(t, err)
	return resp, readBody(resp)
}

func sayRequest(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	_, _ = fmt.Fprint(w, req.Method, " ", req.Host, req.RequestURI, req.Header.Get("X-Http-Method-Override"), req.Header.Get("Upgrade"))
}

// dialWebSocket goes through the proxy.
func (r *rig) dialWebSocket(host, path string, header http.Header) (*websocket.Conn, error) {
	conn := r.dial(serviceProxy)
	_, err := fmt.Fprintf(conn, "CONNECT %s:443 HTTP/1.1\r\n\r\n", host)
	require.NoError(r.t, err)
	_, err = http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect})
	require.NoError(r.t, err)
	config, err := websocket.NewConfig("wss://"+host+path, "https://"+host)
	require.NoError(r.t, err)
	config.Header = header
	trust := r.trust()
	trust.ServerName = host
	return websocket.NewClient(config, tls.Client(conn, trust))
}

func TestARuleHoldsInEachVersionOfHTTP(t *testing.T) {
	t.Parallel()
	r := siteRig(t, Config{Routes: Routes{Allow: []string{"GET,POST api.example.com/repos/acme/**"}}}, sayRequest)
	for major, client := range map[int]*http.Client{1: r.trustingClient(false), 2: r.trustingClient(true)} {
		resp, body := send(t, client, "POST", "https://api.example.com/repos/x/../acme/a%2Fb?q=1", "X-HTTP-Method-Override", "DELETE", "Host", "other.example.com")
		assert.Equal(t, major, resp.ProtoMajor)
		assert.Equal(t, "POST api.example.com/repos/acme/a%2Fb?q=1", body)

		resp, body = send(t, client, "PUT", "https://api.example.com/repos/acme/t0ken")
		assert.Equal(t, http.StatusForbidden, resp.StatusCode)
		assert.Contains(t, body, "boxbuild allow 'PUT api.example.com/repos/acme/t0ken'")
		_, body = send(t, client, "GET", "https://api.example.com/repos/acme/../other", "Accept", "application/json")
		assert.Contains(t, body, `"message":"boxbuild: no rule for api.example.com:443 admits this GET request`)
	}
	_, body := send(t, r.trustingClient(false), "GET", "https://api.example.com/repos/acme", "Connection", "Upgrade", "Upgrade", "h2c")
	assert.Equal(t, "GET api.example.com/repos/acme", body)
	resp, _ := send(t, r.trustingClient(true), "POST", "https://api.example.com/a.B/C", "Content-Type", "application/grpc")
	assert.Equal(t, grpcPermissionDenied, resp.Header.Get("Grpc-Status"))

	require.NoError(t, r.Allow("PUT api.example.com/repos/acme/t0ken"))
	_, body = send(t, r.trustingClient(true), "PUT", "https://api.example.com/repos/acme/t0ken")
	assert.Equal(t, "PUT api.example.com/repos/acme/t0ken", body)
	r.stop()
	assert.NotContains(t, r.log.String(), "t0ken")
}

func TestAWebSocketIsJudgedByItsPath(t *testing.T) {
	t.Parallel()
	echo := websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) })
	r := siteRig(t, Config{Routes: Routes{
		Allow: []string{"GET api.example.com/live"}, Sources: []Source{{SourceFiles, "https://files.example.com"}},
	}}, echo.ServeHTTP)
	conn, err := r.dialWebSocket("api.example.com", "/live", nil)
	require.NoError(t, err)
	var answer string
	require.NoError(t, websocket.Message.Send(conn, "ping"))
	require.NoError(t, websocket.Message.Receive(conn, &answer))
	assert.Equal(t, "ping", answer)

	for _, host := range []string{"api.example.com", "files.example.com"} {
		_, err = r.dialWebSocket(host, "/other", nil)
		assert.ErrorIs(t, err, websocket.ErrBadStatus, host)
	}
}

func TestOnlyAHostWithARuleHasItsTLSEnded(t *testing.T) {
	t.Parallel()
	r := siteRig(t, Config{Routes: Routes{Allow: []string{"whole.example.com", "GET *.example.com"}}}, sayRequest)
	for host, inspected := range map[string]bool{"whole.example.com": false, "other.example.com": true} {
		resp, _ := send(t, r.client(serviceProxy), "GET", "https://"+host)
		leaf := resp.TLS.PeerCertificates[0]
		assert.Equal(t, inspected, strings.HasPrefix(leaf.Issuer.CommonName, "boxbuild gateway"), host)
		assert.True(t, !inspected || len(leaf.AuthorityKeyId) > 0, "Python demands it")
	}
	assert.NotEqual(t, r.Certificate(), newGateway(t, Config{Routes: Routes{Proxy: true}}).Certificate())
}

func TestACertificateThatDoesNotVerifyIsARefusal(t *testing.T) {
	t.Parallel()
	unreached := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server got a request") })
	server, ca := serveSite(t, unreached)
	for host, c := range map[string]Config{
		"https://api.example.com":                     {},
		"https://" + named(contract.HostName, server): {},
		"https://api.example.org":                     {CAFiles: []string{ca}},
	} {
		c.Routes = Routes{Proxy: true, Allow: []string{"GET " + strings.TrimPrefix(host, "https://")}}
		r := newRig(t, c, through(t, server.Listener.Addr()))
		resp, body := send(t, r.trustingClient(true), "GET", host)
		assert.Equal(t, http.StatusForbidden, resp.StatusCode)
		assert.Contains(t, body, "does not verify")
	}
}

func TestAClientThatDistrustsTheGatewayIsExplained(t *testing.T) {
	t.Parallel()
	r := siteRig(t, Config{Routes: Routes{Allow: []string{"GET api.example.com"}}}, sayRequest)
	client := r.client(serviceProxy)
	client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	for _, host := range []string{"api.example.com", "unlisted.example.com"} {
		_, err := client.Get("https://" + host)
		require.ErrorContains(t, err, "unknown authority")
	}
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, r.Summary(), "does not trust the gateway's certificate for api.example.com:443")
		assert.Contains(c, r.Summary(), "unlisted.example.com:443 is not on the allowlist")
	}, timeout, tick)
}

// Whatever a client sends where its requests are judged, nothing passes that the rule does not admit.
func FuzzInspectedConnection(f *testing.F) {
	for _, seed := range []string{
		"PUT /open HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx", "GET /shut HTTP/1.0\r\n\r\n", "SSH-2.0-x\r\n", string(clientHello("api.example")),
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00\x03\x01\x05\x00\x00\x00\x01\x83\x86\x84",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		var log testbox.Buffer
		g := newGateway(t, Config{Routes: Routes{Proxy: true, Allow: []string{"MKCOL api.example/a-path-that-no-fuzzer-finds"}}, Log: &log})
		g.policy.lookup = resolvePublic
		g.servePlace(t.Context(), scripted(sent), api)
		require.NotContains(t, log.String(), `"verdict":"allowed"`)
		require.NotContains(t, g.Summary(), "\x1b")
	})
}
