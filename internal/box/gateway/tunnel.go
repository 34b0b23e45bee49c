package gateway

// This file serves a connection to one target, whether the box asked the proxy for it or made it by name.

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"boxbuild/internal/box/gateway/mux"
)

// greetingWait is how long a client may be silent before its protocol is taken for one in which the server speaks first.
const greetingWait = 300 * time.Millisecond

// servePlace serves a connection that the box has made to a name's address.
func (g *Gateway) servePlace(ctx context.Context, conn net.Conn, t target) {
	e := newEntry(kindTCP)
	defer g.log.record(e)
	box := newReadAhead(conn, conn)
	e.err = g.connect(ctx, t, e, func() (readAhead, error) { return box, nil }, func(r *route) {
		if r.proxy == nil || t.port == 443 {
			return
		}
		// Only the web's clients use the company's proxy, here as on the host.
		_ = box.SetReadDeadline(time.Now().Add(greetingWait))
		if !box.startsWithHello() {
			r.proxy = nil
		}
		_ = box.SetReadDeadline(time.Time{})
	})
}

// connect calls accept for the box's end once nothing can fail that a proxy would report in its
// reply. adjust, if set, may change the route of a tunnel.
func (g *Gateway) connect(ctx context.Context, t target, e *entry, accept func() (readAhead, error), adjust func(*route)) error {
	e.Target = t.String()
	r, err := g.admit(ctx, "https", t)
	inspected := g.authority != nil && (isRefusal(err) || !g.policy.admitsWhole(t) || g.holdsCredentialsFor(t) || g.passesLimit(t))
	// Many sites share port 80, and each request names one.
	if inspected || err == nil && t.port == 80 {
		box, acceptErr := accept()
		if acceptErr != nil {
			return acceptErr
		}
		return g.inspect(ctx, box, t, e, err)
	} else if err != nil {
		return err
	}

	if adjust != nil {
		adjust(&r)
	}
	server, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	box, err := accept()
	if err != nil {
		return err
	}
	checked := &helloChecker{readAhead: box, target: t, ssh: g.agent != ""}
	g.log.connected(e)
	splice(ctx, checked, server, e)
	return checked.refused
}

// readAhead is a connection of which some bytes may have been read already.
type readAhead struct {
	net.Conn
	ahead *bufio.Reader
}

func newReadAhead(conn net.Conn, from io.Reader) readAhead {
	return readAhead{conn, bufio.NewReader(from)}
}

func (c readAhead) Read(p []byte) (int, error) { return c.ahead.Read(p) }
func (c readAhead) CloseWrite() error          { return closeWrite(c.Conn) }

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
