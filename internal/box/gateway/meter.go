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
	// calls counts the successful calls, and uncounted those of them that reported no tokens.
	calls, uncounted int
}

// tokenLimitError refuses a call once the token limit is reached.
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

func (m *meter) admit(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limit == 0 || m.total.Total() < m.limit {
		return nil
	}
	// The wording matters. Agents search a message for phrases such as "too many tokens" and "rate
	// limit", and for status codes, and then shorten the conversation or retry.
	return &tokenLimitError{refusef("this box has used up its budget (%s), so it gets no more model calls", fault.Field("Network.MaxTokens")), path}
}

// metered counts the tokens of one call.
type metered struct {
	via   http.RoundTripper
	meter *meter
	entry *entry
}

func (m metered) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.via.RoundTrip(req)
	// Counting a prompt's tokens is free.
	free := strings.HasSuffix(req.URL.Path, "_tokens") || strings.HasSuffix(req.URL.Path, ":countTokens")
	if err == nil && resp.StatusCode == http.StatusOK && !free {
		resp.Body = &meteredBody{ReadCloser: resp.Body, metered: m}
	}
	return resp, err
}

// meteredBody records a token count before the box sees it, so that the limit applies to the box's next call.
type meteredBody struct {
	io.ReadCloser
	metered
	counter  provider.Counter
	recorded provider.Tokens
	closed   sync.Once
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	_, _ = b.counter.Write(p[:n])
	if tokens, reported := b.counter.Tokens(); reported {
		b.meter.mu.Lock()
		b.meter.total = b.meter.total.Plus(tokens.Minus(b.recorded))
		b.meter.mu.Unlock()
		b.recorded, b.entry.Tokens = tokens, &b.recorded
	}
	return n, err
}

func (b *meteredBody) Close() error {
	b.closed.Do(func() {
		b.meter.mu.Lock()
		defer b.meter.mu.Unlock()
		b.meter.calls++
		if b.entry.Tokens == nil {
			b.meter.uncounted++
		}
	})
	return b.ReadCloser.Close()
}

// Totals describes in one line what the box's model calls used. It is empty if there were none.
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
	if m.uncounted > 0 {
		line += fmt.Sprintf("; %d of the calls reported no count", m.uncounted)
	}
	if m.limit > 0 {
		line += fmt.Sprintf("; the limit is %d", m.limit)
	}
	return line
}
