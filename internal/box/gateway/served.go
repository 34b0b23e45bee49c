package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
)

// servedConn signals when net/http, or the handler that hijacked it, has closed it.
type servedConn struct {
	net.Conn
	hasRead atomic.Bool
	once    sync.Once
	closed  chan struct{}
	// secured, if set, is the TLS on top of it.
	secured *tls.Conn
}

func newServedConn(conn net.Conn) *servedConn {
	return &servedConn{Conn: conn, closed: make(chan struct{})}
}

// endTLS answers as t, whatever name the client asks for: its requests can go nowhere else.
func (c *servedConn) endTLS(ctx context.Context, a *authority, t target) error {
	c.secured = tls.Server(c, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificateFor(t) },
		NextProtos:     []string{"h2", "http/1.1"},
		// Each of these saves time on a network, and only costs time here.
		DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true,
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384},
	})
	err := c.secured.HandshakeContext(ctx)
	if err != nil {
		_ = c.Close()
	}
	return err
}

// outermost is what net/http has to be given, to find the protocol that TLS has agreed on.
func (c *servedConn) outermost() net.Conn {
	if c.secured != nil {
		return c.secured
	}
	return c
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
