package gateway

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

var limitSetting = fault.Field("Network.MaxTokens")

// maxReserved bounds the calls in flight under a large limit, and so the memory for their bodies.
const maxReserved = 128 << 20

// Usage is what a box's model calls have used.
type Usage struct {
	Calls    int             `json:"calls"`
	Reported provider.Tokens `json:"reported"`
	// Incomplete counts the calls that ended without their final count. Estimated is what they used beyond Reported.
	Incomplete int   `json:"incomplete"`
	Estimated  int64 `json:"estimated"`
}

func (u Usage) total() int64 { return u.Reported.Total() + u.Estimated }

func (u Usage) plus(o Usage) Usage {
	return Usage{u.Calls + o.Calls, u.Reported.Plus(o.Reported), u.Incomplete + o.Incomplete, u.Estimated + o.Estimated}
}

// A Ledger keeps the usage of a box with a token limit for the gateway that serves it next.
type Ledger interface {
	Load() (Usage, error)
	Save(Usage) error
}

// meter adds up the tokens of a box's model calls, and keeps them to its limit.
type meter struct {
	// limit is 0 for none, and ledger may be nil.
	limit  int64
	ledger Ledger

	mu    sync.Mutex
	ended Usage
	// inFlight has what each call would be charged if it were cut now.
	inFlight map[*call]Usage
	// reserved is what the calls in flight may come to.
	reserved int64
	// released is closed and replaced when a call ends.
	released chan struct{}
}

func newMeter(limit int64, ledger Ledger) (m *meter, err error) {
	m = &meter{limit: limit, inFlight: map[*call]Usage{}, released: make(chan struct{})}
	if limit > 0 && ledger != nil {
		m.ledger = ledger
		m.ended, err = ledger.Load()
	}
	return m, err
}

// takeOver goes on from the count of the last gateway, which had no ledger if it had no limit.
func (m *meter) takeOver(last *meter) {
	if last == nil {
		return
	}
	last.mu.Lock()
	defer last.mu.Unlock()
	if used := last.usage(); used.total() >= m.ended.total() {
		m.ended = used
	}
}

// tokenLimitError refuses a call in its protocol's own format, so that the agent shows the reason and does not retry.
type tokenLimitError struct {
	error
	path string
}

func (e *tokenLimitError) Unwrap() error { return e.error }

func (e *tokenLimitError) answer(w http.ResponseWriter, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false") // Anthropic's and OpenAI's libraries obey it.
	w.WriteHeader(provider.RefusalStatus)
	_, _ = w.Write(provider.Refusal(e.path, "boxbuild: "+reason))
}

// admit waits while the calls in flight could use up the limit. Otherwise any number of calls
// could start before the first is counted.
func (m *meter) admit(ctx context.Context, c *call) error {
	for {
		m.mu.Lock()
		spent, released := m.ended.total() >= m.limit, m.released
		admitted := m.limit == 0 || m.reserved < min(m.limit-m.usage().total(), maxReserved)
		if admitted {
			m.inFlight[c] = Usage{}
			m.reserved += c.reserved
		}
		m.mu.Unlock()
		switch {
		case admitted:
			return nil
		case spent:
			// The wording matters. Agents search a message for phrases such as "too many tokens" and "rate
			// limit", and for status codes, and then shorten the conversation or retry.
			return refusef("this box has used up its budget (%s), so it gets no more model calls", limitSetting)
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// update records what a call in flight has used so far.
func (m *meter) update(c *call, used Usage) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight[c] = used
	return m.save()
}

func (m *meter) end(c *call, used Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.inFlight, c)
	m.ended, m.reserved = m.ended.plus(used), m.reserved-c.reserved
	close(m.released)
	m.released = make(chan struct{})
	_ = m.save() // The next call starts only once a save has worked.
}

// usage counts the calls in flight as cut, which they are if the gateway is killed. It needs the lock.
func (m *meter) usage() Usage {
	all := m.ended
	for _, used := range m.inFlight {
		all = all.plus(used)
	}
	return all
}

func (m *meter) save() error {
	if m.ledger == nil {
		return nil
	}
	return m.ledger.Save(m.usage())
}

// Totals describes in one line what the box's model calls used. It is empty if there were none.
func (g *Gateway) Totals() string {
	if g.provider == nil {
		return ""
	}
	m := g.provider.meter
	m.mu.Lock()
	u := m.usage()
	m.mu.Unlock()
	if u.Calls == 0 {
		return ""
	}
	t := u.Reported
	line := fmt.Sprintf("%d tokens in %s to %s: %d input, %d output", u.total(), text.Count(u.Calls, "call"), g.provider.row.Name, t.Input, t.Output)
	if t.CacheRead+t.CacheWrite > 0 {
		line += fmt.Sprintf(", %d cache read, %d cache write", t.CacheRead, t.CacheWrite)
	}
	if u.Incomplete > 0 {
		line += fmt.Sprintf(", %d estimated for %s with no final count", u.Estimated, text.Count(u.Incomplete, "call"))
	}
	if m.limit > 0 {
		line += fmt.Sprintf("; the limit is %d", m.limit)
	}
	return line
}
