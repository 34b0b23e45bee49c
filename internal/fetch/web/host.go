package web

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultHostLimit = 8
	// silentAttempts bounds the tries of a host that does not answer at all.
	silentAttempts = 3
	// outageMemory is how long such a host is skipped. Without it each of
	// some hundred files would wait out its own timeouts.
	outageMemory = 30 * time.Second
)

// host is what all requests to one server share.
type host struct {
	name   string
	slots  chan struct{}
	pace   *pace
	warned atomic.Bool

	mu        sync.Mutex
	downUntil time.Time
	cause     error
}

func (c *Client) host(name string) *host {
	limit := cmp.Or(c.opts.HostLimits[name], defaultHostLimit)
	h, _ := c.hosts.LoadOrStore(name, &host{
		name: name, slots: make(chan struct{}, limit),
		pace: &pace{minGap: c.opts.Backoff, patience: c.opts.Patience},
	})
	return h.(*host)
}

func (h *host) acquire(ctx context.Context) error {
	select {
	case h.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *host) release() { <-h.slots }

func (h *host) markDown(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.downUntil, h.cause = time.Now().Add(outageMemory), cause
}

// outage returns why the host was recently marked down, or nil.
func (h *host) outage() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().Before(h.downUntil) {
		return h.cause
	}
	return nil
}
