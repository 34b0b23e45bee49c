package gateway

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/testbox"
)

func TestProxyAdmitsRefusesAndLogs(t *testing.T) {
	t.Parallel()
	plain, secure := serve(t, sayHost), serveTLS(t, sayHost)
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: slices.Concat(allowing("allowed.example", plain), allowing("allowed.example", secure))}})

	for _, base := range []string{"http://" + named("allowed.example", plain), "https://" + named("allowed.example", secure), secure.URL} {
		_, body := r.get(base + "/path?token=secret")
		assert.Equal(t, base[strings.Index(base, "//")+2:], body)
	}
	status, body := r.get("http://" + named("other.example", plain))
	assert.Contains(t, status, "403 boxbuild: ")
	assert.Contains(t, body, "boxbuild allow "+named("other.example", plain))
	for range 2 {
		status, _ = r.get("https://" + named("other.example", secure))
		assert.Contains(t, status, "boxbuild allow "+named("other.example", secure))
	}

	var lines []string
	for _, e := range r.entries() {
		lines = append(lines, fmt.Sprint(e.Version, " ", e.Kind, " ", e.Target, " ", e.Verdict, " ", e.Received > 0))
	}
	assert.ElementsMatch(t, []string{
		"1 http " + named("allowed.example", plain) + " allowed true",
		"1 tunnel " + named("allowed.example", secure) + " allowed true",
		"1 tunnel " + named("127.0.0.1", secure) + " allowed true",
		"1 http " + named("other.example", plain) + " refused false",
		"1 http " + named("other.example", secure) + " refused false",
		"1 http " + named("other.example", secure) + " refused false",
	}, lines)
	assert.NotContains(t, r.log.String(), "secret")
	assert.Equal(t, fmt.Sprintf("the gateway refused:\n    2x %s is not on the allowlist (Network.Allow=%[1]s)\n    1x %s is not on the allowlist (Network.Allow=%[2]s)",
		named("other.example", secure), named("other.example", plain)), r.Summary())
}

func TestRequestsThatTheProxyDoesNotPassAsWritten(t *testing.T) {
	t.Parallel()
	var hits atomic.Int32
	server := serve(t, func(w http.ResponseWriter, req *http.Request) {
		hits.Add(1)
		sayHost(w, req)
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: allowing("allowed.example", server)}})
	allowed := named("allowed.example", server)

	refused := map[string]string{
		"GET / HTTP/1.1\r\nHost: " + allowed:                                                     "403 boxbuild: this is a proxy",
		"GET ftp://" + allowed + "/ HTTP/1.1\r\nHost: x":                                         "403 boxbuild: this is a proxy",
		"GET http://" + allowed + "@" + named("other.example", server) + "/ HTTP/1.1\r\nHost: x": "not on the allowlist",
		"GET http://" + allowed + "/ HTTP/1.1\r\nHost: x\r\nX: " + strings.Repeat("x", 80<<10):   "431",
		"CONNECT " + named("allowed.example\x00", server) + " HTTP/1.1":                          "400",
		"CONNECT " + named("allowed.example%0d%0a", server) + " HTTP/1.1":                        "400",
		"CONNECT " + named("2130706433", server) + " HTTP/1.1":                                   "written in full",
		"GET http://" + named("0x7f.1", server) + "/ HTTP/1.1\r\nHost: x":                        "written in full",
	}
	for request, want := range refused {
		status, _ := r.raw(serviceProxy, request+"\r\n\r\n")
		assert.Contains(t, status, want, "%.80q", request)
	}
	assert.Zero(t, hits.Load())
	_, body := r.raw(serviceProxy, "GET http://"+allowed+"/ HTTP/1.1\r\nHost: other.example\r\n\r\n")
	assert.Equal(t, allowed, body)
	assert.Len(t, r.entries(), len(refused)+1)
}

func TestATunnelCarriesOnlyTLSForItsTarget(t *testing.T) {
	t.Parallel()
	arrived := make(chan []byte)
	server := accept(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		got, _ := io.ReadAll(conn)
		arrived <- got
	})
	const port = "443"
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: []string{"*.example", "192.0.2.1"}}}, through(t, server.Addr()))
	hello := clientHello("Allowed.example")
	for name, c := range map[string]struct {
		host   string
		first  []byte
		passes bool
	}{
		"its own name":          {"allowed.example", append(hello, "and more"...), true},
		"a hello in pieces":     {"allowed.example", inRecords(hello, 7), true},
		"an address":            {"192.0.2.1", clientHello(""), true},
		"another name":          {"allowed.example", clientHello("other.example"), false},
		"another in pieces":     {"allowed.example", inRecords(clientHello("other.example"), 7), false},
		"a name for an address": {"192.0.2.1", hello, false},
		"no name":               {"allowed.example", clientHello(""), false},
		"another protocol":      {"allowed.example", []byte("CONNECT {}\r\nPING\r\n"), false},
		"ssh":                   {"allowed.example", []byte("SSH-2.0-OpenSSH\r\n"), false},
	} {
		conn := r.dial(serviceProxy)
		_, err := fmt.Fprintf(conn, "CONNECT %s:%s HTTP/1.1\r\n\r\n%s", c.host, port, c.first)
		require.NoError(t, err)
		require.NoError(t, closeWrite(conn))
		got := <-arrived
		if c.passes {
			assert.Equal(t, c.first, got, name)
		} else {
			assert.Empty(t, got, name)
			answer, _ := io.ReadAll(conn)
			assert.True(t, bytes.HasSuffix(answer, alertAccessDenied), name)
		}
	}
	r.stop()
	assert.Contains(t, r.Summary(), `2x the TLS server name "other.example" differs from the tunnel's target allowed.example:`+port)
	assert.Contains(t, r.Summary(), "ssh to allowed.example:443 needs Network.SSHAgent")
}

// clientHello is the first record of a real TLS client.
func clientHello(name string) []byte {
	ours, theirs := net.Pipe()
	defer func() { _ = theirs.Close() }()
	go func() { _ = tls.Client(ours, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake() }()
	record := make([]byte, 16<<10)
	n, _ := theirs.Read(record)
	return record[:n:n]
}

func inRecords(record []byte, size int) (records []byte) {
	for part := range slices.Chunk(record[5:], size) {
		records = slices.Concat(records, record[:3], []byte{0, byte(len(part))}, part)
	}
	return records
}

func TestManyLargeTransfersShareThePipe(t *testing.T) {
	t.Parallel()
	payload := make([]byte, 2<<20)
	_, _ = rand.Read(payload)
	server := serveTLS(t, func(w http.ResponseWriter, req *http.Request) {
		got, _ := io.ReadAll(req.Body)
		_, _ = w.Write(got)
	})
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: allowing("allowed.example", server)}})
	client := r.client(serviceProxy)

	// A reader that has stalled must hold up no other.
	stalled, err := client.Post(server.URL, "", bytes.NewReader(payload))
	require.NoError(t, err)
	var transfers sync.WaitGroup
	for range 8 {
		transfers.Go(func() {
			if resp, err := client.Post(server.URL, "", bytes.NewReader(payload)); assert.NoError(t, err) {
				assert.Equal(t, sha256.Sum256(payload), sha256.Sum256([]byte(readBody(resp))))
			}
		})
	}
	transfers.Wait()
	assert.Equal(t, sha256.Sum256(payload), sha256.Sum256([]byte(readBody(stalled))))
}

func TestSlotsComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Routes: Routes{Proxy: true}})
	for range 600 {
		conn := r.dial(serviceProxy)
		_, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		answer, _ := io.ReadAll(conn)
		require.Contains(t, string(answer), "this is a proxy")
		require.NoError(t, conn.Close())
	}
}

func TestPublishedPort(t *testing.T) {
	t.Parallel()
	// It answers only once the visitor has finished, which needs a half-close.
	inBox := accept(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		got, _ := io.ReadAll(conn)
		_, _ = conn.Write(bytes.ToUpper(got))
	})
	port := uint16(inBox.Addr().(*net.TCPAddr).Port)
	r := newRig(t, Config{Routes: Routes{Ports: []Port{{Host: "127.0.0.1:0", Box: port}}}})
	published := r.listeners[0].Addr().String()

	conn, err := net.Dial("tcp", published)
	require.NoError(t, err)
	_, err = conn.Write(bytes.Repeat([]byte("a"), 1<<20))
	require.NoError(t, err)
	require.NoError(t, closeWrite(conn))
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	assert.True(t, bytes.Equal(bytes.Repeat([]byte("A"), 1<<20), got))

	_, err = New(Config{Routes: Routes{Ports: []Port{{Host: published, Box: 8000}}}})
	assert.ErrorContains(t, err, "Spec.Ports=PORT:8000")

	// The relay offers every service here, and this gateway was given none.
	_, err = r.dial(serviceProxy).Read(make([]byte, 1))
	assert.Error(t, err)
	r.stop()
	assert.Contains(t, r.Summary(), "which it was not given")
}

func FuzzHello(f *testing.F) {
	hello := clientHello("allowed.example")
	for _, seed := range [][]byte{hello, hello[:60], inRecords(hello, 100), clientHello("other.example"), clientHello(""), []byte("SSH-")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, first []byte) {
		seen, err := checkHello(bytes.NewReader(first), target{host: "allowed.example", port: 443})
		if err != nil {
			return
		}
		require.True(t, bytes.HasPrefix(first, seen))
		_, err = checkHello(bytes.NewReader(first), target{host: "other.example", port: 443})
		require.Error(t, err)
	})
}

// With no rule at all, whatever the box sends is answered without a connection.
func FuzzProxyRequest(f *testing.F) {
	for _, seed := range []string{
		"CONNECT a.example:443 HTTP/1.1\r\n\r\n", "CONNECT /\x1b[2J HTTP/1.1\r\nHost: a\r\n\r\n", "OPTIONS * HTTP/1.0\r\n\r\n",
		"GET http://a.example/ HTTP/1.1\r\nHost: b\r\n\r\n", "POST http://ü/ HTTP/1.1\r\nHost: b\r\nContent-Length: 9\r\n\r\nx", "\x16\x03\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		var log testbox.Buffer
		g, err := New(Config{Log: &log})
		require.NoError(t, err)
		g.companyProxy, g.policy.lookup = noProxy, nil
		ours, theirs := net.Pipe()
		go g.serveHTTP(t.Context(), scriptedConn{theirs, bytes.NewReader(request)}, kindHTTP, g.proxy)
		answer, _ := io.ReadAll(ours)
		if len(answer) > 0 {
			resp, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), nil)
			require.NoError(t, err)
			require.GreaterOrEqual(t, resp.StatusCode, 400)
			require.NoError(t, resp.Body.Close())
		}
		require.NotContains(t, log.String(), `"verdict":"allowed"`)
		require.NotContains(t, g.Summary(), "\x1b")
	})
}

type scriptedConn struct {
	net.Conn
	script io.Reader
}

// scripted is a client that sends its script, and ignores the answer.
func scripted(script []byte) net.Conn {
	ours, theirs := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, ours) }()
	return scriptedConn{theirs, bytes.NewReader(script)}
}

func (c scriptedConn) Read(p []byte) (int, error) { return c.script.Read(p) }

func TestHTTPInATunnelReachesOnlyItsTarget(t *testing.T) {
	t.Parallel()
	server := serve(t, sayHost)
	target := named("allowed.example", server)
	r := newRig(t, Config{Routes: Routes{Proxy: true, Allow: []string{"GET " + target, named("127.0.0.1", server)}}})
	conn := r.dial(serviceProxy)
	replies := bufio.NewReader(conn)
	ask := func(method, what string) *http.Response {
		_, err := io.WriteString(conn, method+" "+what+" HTTP/1.1\r\nHost: other.example\r\n\r\n")
		require.NoError(t, err)
		resp, err := http.ReadResponse(replies, &http.Request{Method: method})
		require.NoError(t, err)
		return resp
	}
	require.Equal(t, http.StatusOK, ask("CONNECT", target).StatusCode)
	assert.Equal(t, target, readBody(ask("GET", "/")))
	assert.Equal(t, target, readBody(ask("GET", "http://other.example/")))
	assert.Contains(t, ask("CONNECT", target).Status, "cannot contain another tunnel")

	conn = r.dial(serviceProxy)
	replies = bufio.NewReader(conn)
	require.Equal(t, http.StatusOK, ask("CONNECT", target).StatusCode)
	assert.Contains(t, ask("GET", "x:http://other.example/").Status, "must be a path")
}
