package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// meter adds up the tokens that the provider reports.
type meter struct {
	// limit is 0 for none.
	limit int64

	mu    sync.Mutex
	total provider.Tokens
	// calls were answered with success, the silent ones with no count.
	calls, silent int
}

// spentError refuses a call past the limit.
type spentError struct {
	error
	path string
}

func (e *spentError) Unwrap() error { return e.error }

func (e *spentError) answer(w http.ResponseWriter, reason string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false") // Anthropic's and OpenAI's libraries obey it.
	w.WriteHeader(provider.RefusalStatus)
	_, _ = w.Write(provider.Refusal(e.path, "boxbuild: "+reason))
}

func (m *meter) admit(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limit == 0 || m.total.Total() < m.limit {
		return nil
	}
	// Agents look in a message for words such as "too many tokens" and "rate limit",
	// and for numbers like a status, and then shorten the conversation or try again.
	return &spentError{refusef("this box has used up its budget (%s), so it gets no more model calls", fault.Field("Network.MaxTokens")), path}
}

// metered counts the tokens of one call.
type metered struct {
	via   http.RoundTripper
	meter *meter
	entry *entry
}

func (m metered) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.via.RoundTrip(req)
	// Asking how long a prompt is costs nothing.
	free := strings.HasSuffix(req.URL.Path, "_tokens") || strings.HasSuffix(req.URL.Path, ":countTokens")
	if err == nil && resp.StatusCode == http.StatusOK && !free {
		resp.Body = &meteredBody{ReadCloser: resp.Body, metered: m}
	}
	return resp, err
}

// meteredBody books a count before the box sees it, so that the box's next call meets the limit.
type meteredBody struct {
	io.ReadCloser
	metered
	counter provider.Counter
	booked  provider.Tokens
	closed  sync.Once
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_, _ = b.counter.Write(p[:n])
	if tokens, reported := b.counter.Tokens(); reported {
		b.meter.mu.Lock()
		b.meter.total = b.meter.total.Plus(tokens.Minus(b.booked))
		b.meter.mu.Unlock()
		b.booked, b.entry.Tokens = tokens, &b.booked
	}
	return n, err
}

func (b *meteredBody) Close() error {
	b.closed.Do(func() {
		b.meter.mu.Lock()
		defer b.meter.mu.Unlock()
		if b.meter.calls++; b.entry.Tokens == nil {
			b.meter.silent++
		}
	})
	return b.ReadCloser.Close()
}

// Totals tells in one line what the box's model calls used. It is empty if there were none.
func (g *Gateway) Totals() string {
	if g.provider == nil {
		return ""
	}
	m := &g.provider.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.calls == 0 {
		return ""
	}
	calls := fmt.Sprint(m.calls, " calls")
	if m.calls == 1 {
		calls = "1 call"
	}
	t := m.total
	line := fmt.Sprintf("%d tokens in %s to %s: %d input, %d output", t.Total(), calls, g.provider.row.Name, t.Input, t.Output)
	if t.CacheRead+t.CacheWrite > 0 {
		line += fmt.Sprintf(", %d cache read, %d cache write", t.CacheRead, t.CacheWrite)
	}
	if m.silent > 0 {
		line += fmt.Sprintf("; %d of the calls reported no count", m.silent)
	}
	if m.limit > 0 {
		line += fmt.Sprintf("; the limit is %d", m.limit)
	}
	return line
}
