package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/provider"
	"boxbuild/internal/testbox"
)

const timeout, tick = time.Minute, 5 * time.Millisecond

// rig is a gateway with the real relay, which listens on sockets in a folder
// instead of in a box. Every name that the gateway resolves is this machine.
type rig struct {
	*Gateway
	t   *testing.T
	dir string
	log *testbox.Buffer
	// stop hangs up on the relay and waits for both ends.
	stop func()
}

var withKey = Credentials{Values: map[string]string{provider.Default.KeyVariable: realKey}}

func loginAt(prefix, user, password string) Credentials {
	return Credentials{Logins: []web.Credential{{Prefix: prefix, Authorization: web.Basic(user, password)}}}
}

func noProxy(*url.URL) (*url.URL, error) { return nil, nil }

func resolveHere(context.Context, string) ([]netip.Addr, error) { return loopbacks[:1], nil }

func resolvePublic(context.Context, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(publicAddr)}, nil
}

func at(address string) provider.Provider { return provider.Default.At(address) }

// newGateway never has the default provider, the real resolver or the host's proxy.
func newGateway(t *testing.T, c Config) *Gateway {
	t.Helper()
	if c.Provider.URL == "" && c.Proxy {
		c.Provider = at(serve(t, http.NotFound).URL)
	}
	g, err := New(c)
	require.NoError(t, err)
	t.Cleanup(g.Close)
	g.policy.lookup, g.companyProxy = resolveHere, noProxy
	return g
}

func newRig(t *testing.T, c Config, adjust ...func(*Gateway)) *rig {
	t.Helper()
	r := &rig{t: t, dir: socketDir(t), log: new(testbox.Buffer)}
	c.Log = r.log
	r.Gateway = newGateway(t, c)
	for _, f := range adjust {
		f(r.Gateway)
	}
	args := []string{"-ISB", "../../../llb/rootfs" + contract.Libexec + "/boxhelper/__main__.py", "relay", filepath.Join(r.dir, "ready")}
	for _, service := range []int{serviceProxy, serviceProvider, serviceAgent} {
		args = append(args, fmt.Sprint(service, "=", r.socket(service)))
	}
	relay := exec.Command("python3", args...)
	relay.Stderr = os.Stderr
	stdin, err := relay.StdinPipe()
	require.NoError(t, err)
	stdout, err := relay.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, relay.Start())

	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() {
		served <- r.Serve(ctx, struct {
			io.Reader
			io.WriteCloser
		}{stdout, stdin})
	}()
	r.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-served)
		require.NoError(t, relay.Wait())
	})
	t.Cleanup(r.stop)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(r.dir, "ready"))
		return err == nil
	}, timeout, tick)
	return r
}

// socketDir is short enough for a socket's path, which t.TempDir need not be.
func socketDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "gw")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func (r *rig) socket(service int) string { return filepath.Join(r.dir, fmt.Sprint(service)) }

func (r *rig) dial(service int) net.Conn {
	conn, err := net.Dial("unix", r.socket(service))
	require.NoError(r.t, err)
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(timeout)))
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// client is a program in the box that talks to the proxy or to the provider.
func (r *rig) client(service int) *http.Client {
	transport := &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", r.socket(service)) },
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	if service == serviceProxy {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxyAddr})
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: timeout}
}

// raw sends text as it is, and returns the status line and the body.
func (r *rig) raw(service int, request string) (status, body string) {
	conn := r.dial(service)
	go func() { _, _ = io.WriteString(conn, request) }()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(r.t, err)
	return resp.Status, readBody(resp)
}

func (r *rig) get(address string) (status, body string) {
	resp, err := r.client(serviceProxy).Get(address)
	if err != nil {
		return err.Error(), ""
	}
	return resp.Status, readBody(resp)
}

func readBody(resp *http.Response) string {
	body, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	return string(body)
}

// entries stops the rig and returns its whole log.
func (r *rig) entries() (all []*entry) {
	r.stop()
	for line := range strings.Lines(r.log.String()) {
		e := new(entry)
		require.NoError(r.t, json.Unmarshal([]byte(line), e))
		all = append(all, e)
	}
	return all
}

func serve(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func serveTLS(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handle)
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func sayHost(w http.ResponseWriter, req *http.Request) { _, _ = io.WriteString(w, req.Host) }

// named is the server's HOST:PORT under another name.
func named(name string, server *httptest.Server) string {
	return fmt.Sprint(name, ":", server.Listener.Addr().(*net.TCPAddr).Port)
}

// allowing lists a name for a local server, and the address that it resolves to.
func allowing(name string, server *httptest.Server) []string {
	return []string{named(name, server), named("127.0.0.1", server)}
}

// accept serves each connection to a new listener.
func accept(t *testing.T, network, address string, handle func(net.Conn)) net.Listener {
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				go func() {
					handle(conn)
					_ = conn.Close()
				}()
			}
		}
	}()
	return listener
}

// through has every name be public, and a company's proxy take each tunnel to server, whatever its port.
func through(t *testing.T, server net.Addr) func(*Gateway) {
	company := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if to, err := net.Dial("tcp", server.String()); assert.NoError(t, err) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			splice(t.Context(), conn, to, newEntry(""))
		}
	})
	return func(g *Gateway) {
		g.companyProxy = func(*url.URL) (*url.URL, error) { return url.Parse(company.URL) }
		g.policy.lookup = resolvePublic
	}
}
