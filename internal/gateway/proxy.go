package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"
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
	return forward(w, req.WithContext(r.on(req.Context())), e, g.routed, func(p *httputil.ProxyRequest) {
		// The box's own Host header could pick another site on the same server.
		p.Out.URL.Host, p.Out.Host = t.String(), strings.TrimSuffix(t.String(), ":80")
	})
}

// tunnel carries TLS, unopened, to the server that the box asked for.
func (g *Gateway) tunnel(w http.ResponseWriter, req *http.Request, e *entry) error {
	t, err := parseTarget(req.RequestURI)
	if err != nil {
		return refusef("%.100q: %v", req.RequestURI, err)
	}
	e.Target = t.String()
	if t.port == sshPort {
		return refusef("%s", noSSH)
	}
	// The request's own context ends with the box's half of the connection, and a
	// reply may follow that.
	ctx := sessionOf(req.Context())
	r, err := g.admit(ctx, "https", t)
	if err != nil {
		return err
	}
	// Connecting first lets the box be told of a failure in words.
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
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	if _, err := io.WriteString(box, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return err
	}
	_ = box.SetReadDeadline(time.Now().Add(headerTimeout))
	hello, err := checkHello(io.MultiReader(early, box), t)
	if err != nil {
		_, _ = box.Write(alertAccessDenied)
		return err
	}
	_ = box.SetReadDeadline(time.Time{})
	rest, _ := io.ReadAll(early)
	n, err := server.Write(append(hello, rest...))
	if e.sent.Add(int64(n)); err != nil {
		return err
	}
	splice(ctx, box, server, e)
	return nil
}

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
	pump := func(to, from net.Conn, count *atomic.Int64) {
		// The wrappers keep TCPConn from copying with a smaller buffer of its own.
		n, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, 64<<10))
		if count.Add(n); err != nil || closeWrite(to) != nil {
			closeBoth()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(other, box, &e.sent)
	}()
	pump(box, other, &e.received)
	<-done
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
