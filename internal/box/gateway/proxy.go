package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"boxbuild/internal/box/gateway/mux"
)

// proxy is the HTTP proxy that the box's programs are pointed at.
func (g *Gateway) proxy(w http.ResponseWriter, req *http.Request, e *entry) error {
	if req.Method == http.MethodConnect {
		e.Kind = kindTunnel
		return g.tunnel(w, req, e)
	}
	if req.URL.Scheme != "http" {
		return refusef("this is a proxy: send it an http:// address, or CONNECT for TLS")
	}
	t, err := urlTarget(req.URL)
	if err != nil {
		return refusef("%.100q: %v", req.URL.Host, err)
	}
	e.Target = t.String()
	r, err := g.admit(req.Context(), "http", t)
	if err != nil {
		return err
	}
	return forward(w, req.WithContext(r.addTo(req.Context())), e, g.routed, func(p *httputil.ProxyRequest) {
		// The box's own Host header could pick another site on the same server.
		p.Out.URL.Host, p.Out.Host = t.String(), strings.TrimSuffix(t.String(), ":80")
	})
}

// tunnel forwards TLS, without decrypting it, to the server that the box asked for.
func (g *Gateway) tunnel(w http.ResponseWriter, req *http.Request, e *entry) error {
	t, err := parseTarget(req.RequestURI)
	if err != nil {
		return refusef("%.100q: %v", req.RequestURI, err)
	}
	e.Target = t.String()
	if t.port == sshPort {
		return refusef("%s", noSSH)
	}
	// The request's own context ends when the box half-closes the connection, and a reply may follow that.
	ctx := sessionOf(req.Context())
	r, err := g.admit(ctx, "https", t)
	if err != nil {
		return err
	}
	// Connecting before the 200 reply lets the box get an error message on failure.
	server, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()

	box, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = box.Close() }()
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	inside := readAhead{box, bufio.NewReader(io.MultiReader(bytes.NewReader(early), box))}
	if _, err := io.WriteString(box, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return err
	}
	_ = box.SetReadDeadline(time.Now().Add(headerTimeout))
	if start, _ := inside.ahead.Peek(4); slices.Contains(httpStarts, string(start)) {
		_ = server.Close()
		g.serveTunnelledHTTP(ctx, inside, t)
		return nil
	}
	hello, err := checkHello(inside, t)
	if err != nil {
		_, _ = box.Write(alertAccessDenied)
		return err
	}
	_ = box.SetReadDeadline(time.Time{})
	n, err := server.Write(hello)
	e.sent.Add(int64(n))
	if err != nil {
		return err
	}
	g.log.connected(e)
	splice(ctx, inside, server, e)
	return nil
}

var httpStarts = []string{"GET ", "HEAD", "POST", "PUT ", "PATC", "DELE", "OPTI"}

// serveTunnelledHTTP is for Node's fetch, which asks for a tunnel for http://
// too. Each request is checked and rewritten as if it had come to the proxy.
func (g *Gateway) serveTunnelledHTTP(ctx context.Context, box net.Conn, t target) {
	g.serveHTTP(ctx, box, kindHTTP, func(w http.ResponseWriter, req *http.Request, e *entry) error {
		if req.Method == http.MethodConnect {
			return refusef("the tunnel to %s cannot contain another tunnel", t)
		}
		req.URL.Scheme, req.URL.Host = "http", t.String()
		return g.proxy(w, req, e)
	})
}

// readAhead is a connection of which some bytes may have been read already.
type readAhead struct {
	net.Conn
	ahead *bufio.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.ahead.Read(p) }
func (c readAhead) CloseWrite() error          { return closeWrite(c.Conn) }

type sessionKey struct{}

// withSession lets a handler find ctx again, without what net/http adds to it.
func withSession(ctx context.Context) context.Context {
	return context.WithValue(ctx, sessionKey{}, ctx)
}

func sessionOf(ctx context.Context) context.Context {
	if session, ok := ctx.Value(sessionKey{}).(context.Context); ok {
		return session
	}
	return ctx
}

// splice copies both ways until both have ended, one fails, or ctx ends. It
// closes both connections.
func splice(ctx context.Context, box, other net.Conn, e *entry) {
	closeBoth := func() { _, _ = other.Close(), box.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pump := func(to, from net.Conn, count *atomic.Int64, size int) {
		// The wrappers keep TCPConn from copying with a smaller buffer of its own.
		n, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, size))
		count.Add(n)
		if err != nil || closeWrite(to) != nil {
			closeBoth()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(other, box, &e.sent, 64<<10)
	}()
	pump(box, other, &e.received, mux.MaxSent)
	<-done
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
