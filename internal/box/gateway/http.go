package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"boxbuild/internal/text"
)

const (
	maxHeader     = 64 << 10
	headerTimeout = time.Minute
	idleTimeout   = 5 * time.Minute
	drainTimeout  = 5 * time.Second

	grpcPermissionDenied = "7"
	grpcUnavailable      = "14"
)

// quiet replaces net/http's logger, which would write over the box's screen.
var quiet = log.New(io.Discard, "", 0)

// handler serves one request from the box and fills in its log entry. An error
// means that it has not answered.
type handler func(w http.ResponseWriter, req *http.Request, e *entry) error

// serveHTTP serves a connection to one of the gateway's own ports, until that ends.
func (g *Gateway) serveHTTP(ctx context.Context, box net.Conn, kind string, handle handler) {
	conn := newServedConn(box)
	if !g.serveRequests(ctx, conn, kind, handle) && conn.hasRead.Load() {
		e := newEntry(kind)
		e.err = refusef("a request was not valid HTTP, or had a header over %d KiB", maxHeader>>10)
		g.log.record(e)
	}
}

// serveRequests speaks HTTP on one connection from the box, until that ends. It reports whether a request came.
func (g *Gateway) serveRequests(ctx context.Context, conn *servedConn, kind string, handle handler) (served bool) {
	var gotRequest atomic.Bool
	// In HTTP/2 a handler may still start as the connection ends, which a WaitGroup does not permit.
	var handling sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			gotRequest.Store(true)
			handling.RLock()
			defer handling.RUnlock()
			e := newEntry(kind)
			// Deferred, since ReverseProxy panics to abort a reply that was cut short.
			defer g.log.record(e)
			e.err = handle(w, req, e)
			if e.err != nil {
				g.answerError(w, req, e.err)
			}
		}),
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxHeader,
		ReadHeaderTimeout:            headerTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet,
		Protocols:                    new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(conn.secured != nil)
	server.Protocols.SetUnencryptedHTTP2(conn.secured == nil) // gRPC has it.
	_ = server.Serve(&oneListener{conn: conn.outermost()})    // It returns once it has accepted that.
	<-conn.closed
	handling.Lock()
	defer handling.Unlock()
	return gotRequest.Load()
}

// answerError gives the reason in each place where some client looks for it. Many show only the status line.
func (g *Gateway) answerError(w http.ResponseWriter, req *http.Request, err error) {
	if overLimit, ok := errors.AsType[*tokenLimitError](err); ok {
		overLimit.answer(w, g.log.namer.Error(err))
		return
	}
	code, grpcCode := http.StatusBadGateway, grpcUnavailable
	if isRefusal(err) {
		code, grpcCode = http.StatusForbidden, grpcPermissionDenied
	}
	message := text.Clean(g.explain(err))
	contentType, body := "text/plain; charset=utf-8", message+"\n"
	switch {
	case strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc"):
		w.Header().Set("Grpc-Status", grpcCode)
		w.Header().Set("Grpc-Message", url.PathEscape(message))
		code, contentType, body = http.StatusOK, "application/grpc", ""
	case strings.Contains(req.Header.Get("Accept")+req.Header.Get("Content-Type"), "json"):
		encoded, _ := json.Marshal(map[string]string{"error": message, "message": message}) // Strings always encode.
		contentType, body = "application/json", string(encoded)+"\n"
	}

	control := http.NewResponseController(w)
	// A client that is still sending would get a reset in place of the reply.
	if req.Method != http.MethodConnect && req.Header.Get("Expect") == "" && req.ContentLength != 0 && req.ProtoMajor == 1 {
		_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
		_, _ = io.Copy(io.Discard, req.Body)
	}
	conn, _, hijackErr := control.Hijack()
	if errors.Is(hijackErr, http.ErrNotSupported) { // HTTP/2 has no status line.
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
	if hijackErr != nil {
		return // Else a tunnel has the connection already.
	}
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", code, message, contentType, len(body), body)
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
	_ = http.NewResponseController(w).EnableFullDuplex()
	req.Body = countedBody{req.Body, &e.sent}
	(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what it cannot parse.
			rewrite(r)
		},
		Transport:     via,
		FlushInterval: -1,
		BufferPool:    copyBuffers,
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
