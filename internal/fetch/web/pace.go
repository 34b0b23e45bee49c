package web

import (
	"cmp"
	"context"
	"sync"
	"time"

	"boxbuild/internal/wait"
)

// pace spaces out the requests to a host that throttles. They share it, because
// a server counts by client. The gap between two requests doubles when one is
// throttled, and halves when one is answered.
type pace struct {
	minGap, patience time.Duration

	mu     sync.Mutex
	gap    time.Duration
	next   time.Time // no request starts before this
	slowed time.Time // when gap last grew
	since  time.Time // the first throttled try since the last answer
}

// wait returns when a request may start.
func (p *pace) wait(ctx context.Context) error {
	for {
		p.mu.Lock()
		left := time.Until(p.next)
		if left <= 0 {
			p.next = time.Now().Add(p.gap)
		}
		p.mu.Unlock()
		if left <= 0 || !wait.For(ctx, left) {
			return ctx.Err()
		}
	}
}

// throttled notes a refused try, and the pause that the server asked for. Once
// the host has refused everything for too long, it returns false and stops
// delaying requests, or each of some hundred files would wait in its turn.
func (p *pace) throttled(sent time.Time, pause time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.since = cmp.Or(p.since, now)
	if now.Sub(p.since) >= p.patience {
		p.gap, p.next = 0, now
		return false
	}
	// Tries that were under way together count as one.
	if sent.After(p.slowed) {
		p.gap, p.slowed = min(max(2*p.gap, p.minGap), maxBackoff), now
	}
	if next := now.Add(max(p.gap, pause)); next.After(p.next) {
		p.next = next
	}
	return true
}

func (p *pace) answered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.since = time.Time{}
	p.gap /= 2
	if p.gap < p.minGap {
		p.gap = 0
	}
}
