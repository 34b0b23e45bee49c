package gateway

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
)

// proxy is the HTTP proxy that the box's programs are pointed at. Unlike a lookup, a request
// to it names the port, or a bare address, so that every refusal can be exact.
func (g *Gateway) proxy(w http.ResponseWriter, req *http.Request, e *entry) error {
	if req.Method == http.MethodConnect {
		e.Kind = kindTunnel
		return g.tunnel(w, req, e)
	}
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return refusef("this is a proxy: send it a whole address, or CONNECT")
	}
	t, err := urlTarget(req.URL)
	if err != nil {
		return refusef("%.100q: %v", req.URL.Host, err)
	}
	return g.pass(w, req, t, e)
}

func (g *Gateway) tunnel(w http.ResponseWriter, req *http.Request, e *entry) error {
	t, err := parseTarget(req.RequestURI)
	if err != nil {
		return refusef("%.100q: %v", req.RequestURI, err)
	}
	var box net.Conn
	defer func() {
		if box != nil {
			_ = box.Close()
		}
	}()
	// The request's own context ends when the box half-closes the connection, and a reply may follow that.
	return g.connect(sessionOf(req.Context()), t, e, func() (readAhead, error) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return readAhead{}, err
		}
		box = conn
		early, _ := buffered.Peek(buffered.Reader.Buffered())
		_, err = io.WriteString(box, "HTTP/1.1 200 Connection established\r\n\r\n")
		return newReadAhead(box, io.MultiReader(bytes.NewReader(early), box)), err
	}, nil)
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
