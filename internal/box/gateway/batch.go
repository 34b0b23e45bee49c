package gateway

import (
	"net"
	"sync"
	"time"

	"boxbuild/internal/box/gateway/mux"
)

// batchedConn joins the writes that arrive while the last one is being sent. TLS writes
// each record of 16 KiB by itself, and every write costs the engine and the relay a wake-up.
type batchedConn struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	sending bool
	err     error
}

func newBatchedConn(conn net.Conn) *batchedConn {
	c := &batchedConn{Conn: conn}
	c.changed.L = &c.mu
	return c
}

func (c *batchedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.pending) >= mux.MaxSent {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.pending == nil {
		c.pending = copyBuffers.Get()[:0]
	}
	c.pending = append(c.pending, p...)
	if !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

func (c *batchedConn) send() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && c.pending != nil {
		batch := c.pending
		c.pending = nil
		c.changed.Broadcast()
		c.mu.Unlock()
		_, err := c.Conn.Write(batch)
		copyBuffers.Put(batch)
		c.mu.Lock()
		c.err = err
	}
	c.sending = false
	c.changed.Broadcast()
}

// Close waits until all is sent, or the box has closed its end.
func (c *batchedConn) Close() error {
	c.mu.Lock()
	for c.sending {
		c.changed.Wait()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

// Writes have no deadline: crypto/tls sets one in the past as it closes, with its last records still here.

func (c *batchedConn) SetWriteDeadline(time.Time) error { return nil }
func (c *batchedConn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }

// copyBuffers each hold one frame to the relay.
var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new(make([]byte, mux.MaxSent)) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte  { return (*p.pool.Get().(*[]byte))[:mux.MaxSent] }
func (p *bufferPool) Put(b []byte) { p.pool.Put(&b) }
