package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

const (
	maxHeader     = 64 << 10
	headerTimeout = time.Minute
	idleTimeout   = 5 * time.Minute
)

// quiet replaces net/http's logger, which would write over the box's screen.
var quiet = log.New(io.Discard, "", 0)

// handler serves one request from the box and fills in its log entry. An error
// means that it has not answered.
type handler func(w http.ResponseWriter, req *http.Request, e *entry) error

// serveHTTP speaks HTTP/1 on one connection from the box, until that ends.
func (g *Gateway) serveHTTP(ctx context.Context, box net.Conn, kind string, handle handler) {
	var gotRequest atomic.Bool
	var handling sync.WaitGroup
	conn := &servedConn{Conn: box, closed: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			gotRequest.Store(true)
			handling.Add(1)
			defer handling.Done()
			e := newEntry(kind)
			// Deferred, since ReverseProxy panics to abort a reply that was cut short.
			defer g.log.record(e)
			e.err = handle(w, req, e)
			if e.err != nil {
				answerError(w, e.err, g.log.namer)
			}
		}),
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxHeader,
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet,
	}
	_ = server.Serve(&oneListener{conn: conn}) // It returns once it has accepted conn.
	<-conn.closed
	handling.Wait()
	if !gotRequest.Load() && conn.hasRead.Load() {
		e := newEntry(kind)
		e.err = refusef("a request was not valid HTTP, or had a header over %d KiB", maxHeader>>10)
		g.log.record(e)
	}
}

// answerError puts the reason into the status line as well as the body, because
// that line is all that pip and other clients show of a failed tunnel.
func answerError(w http.ResponseWriter, err error, name fault.Namer) {
	code, reason := http.StatusBadGateway, name.Error(err)
	if overLimit, ok := errors.AsType[*tokenLimitError](err); ok {
		overLimit.answer(w, reason)
		return
	}
	if _, refused := errors.AsType[*refusal](err); refused {
		code = http.StatusForbidden
	}
	conn, _, hijackErr := http.NewResponseController(w).Hijack()
	if hijackErr != nil {
		return // A tunnel has the connection already.
	}
	message := "boxbuild: " + text.Clean(reason)
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n",
		code, message, len(message)+1)
	_ = conn.Close()
}

// forward sends req upstream after calling rewrite, and streams the reply back with no
// buffering. It follows no redirect.
func forward(w http.ResponseWriter, req *http.Request, e *entry, via http.RoundTripper, rewrite func(*httputil.ProxyRequest)) (err error) {
	if req.URL.Opaque != "" {
		// It would be sent unchanged, bypassing the checks on the host and the path.
		return refusef("the request's target must be a path or an http:// address")
	}
	// Otherwise the reply's first byte closes the request's body. If that body is still being
	// forwarded, even just to read its EOF, the reply is aborted too.
	_ = http.NewResponseController(w).EnableFullDuplex() // It never fails for HTTP/1.
	req.Body = countedBody{req.Body, &e.sent}
	(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it cannot parse.
			rewrite(r)
		},
		Transport:     via,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
		ModifyResponse: func(resp *http.Response) error {
			// The body of an upgrade must stay writable.
			e.Status = resp.StatusCode
			if e.Status != http.StatusSwitchingProtocols {
				resp.Body = countedBody{resp.Body, &e.received}
			}
			return nil
		},
	}).ServeHTTP(w, req)
	return err
}

type countedBody struct {
	io.ReadCloser
	count *atomic.Int64
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.count.Add(int64(n))
	return n, err
}

// servedConn signals when net/http, or the handler that hijacked it, has closed it.
type servedConn struct {
	net.Conn
	hasRead atomic.Bool
	once    sync.Once
	closed  chan struct{}
}

func (c *servedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.hasRead.Store(true)
	}
	return n, err
}

func (c *servedConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *servedConn) Close() error {
	defer c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

type oneListener struct {
	conn     net.Conn
	accepted bool
}

func (l *oneListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneListener) Close() error   { return nil }
func (l *oneListener) Addr() net.Addr { return l.conn.LocalAddr() }
