package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"boxbuild/internal/provider"
)

const (
	// maxCallBody bounds a request that is read whole, as each is under a token limit.
	maxCallBody = 64 << 20
	// replyReserve is a long reply, in tokens.
	replyReserve = 64_000
	// updateStep is how far a call's tokens may be ahead of the ledger.
	updateStep = 500
)

// A call is one POST to the provider, from its admission to its end.
type call struct {
	meter *meter
	via   http.RoundTripper
	entry *entry
	// model is false for a POST such as an upload, which gets no estimate.
	model bool
	// reserved is in tokens. size is that of a body which was read whole.
	reserved, size int64
	started        time.Time

	// sent means that the provider may have received the request.
	sent            atomic.Bool
	rejected, whole bool
	reply           provider.Counter
	// updated is the total that the meter has.
	updated int64
}

// begin admits a POST. The caller sends it through the call, and then ends that.
func (m *meter) begin(req *http.Request, e *entry, via http.RoundTripper) (*call, error) {
	c := &call{meter: m, via: via, entry: e, model: provider.IsModelCall(req.URL.Path), reserved: replyReserve + maxCallBody}
	if m.limit > 0 && !c.model {
		return nil, uncountable("a POST that is not a plain model call, such as a batch or an upload")
	}
	if req.ContentLength >= 0 {
		// No token is shorter than a byte.
		c.reserved = replyReserve + min(req.ContentLength, maxCallBody)
	}
	if err := m.admit(req.Context(), c); err != nil {
		return nil, err
	}
	c.started = time.Now()
	if m.limit > 0 {
		if err := c.prepare(req); err != nil {
			c.end()
			return nil, err
		}
	}
	return c, nil
}

func uncountable(what string) error {
	return refusef("%s cannot count %s: make plain model calls, or start the box without it", limitSetting, what)
}

// prepare checks the body, and has the call in the ledger before the provider hears of it.
func (c *call) prepare(req *http.Request) error {
	body, err := io.ReadAll(io.LimitReader(req.Body, maxCallBody+1))
	if err != nil {
		return err
	}
	if len(body) > maxCallBody {
		return uncountable(fmt.Sprintf("a call of over %d MiB", maxCallBody>>20))
	}
	if err := provider.CheckCountable(body); err != nil {
		return uncountable(err.Error())
	}
	req.Body, c.size = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if err := c.meter.update(c, c.used()); err != nil {
		return refusef("%s cannot be kept: %v", limitSetting, err)
	}
	return nil
}

func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.sent.Store(true) }}
	resp, err := c.via.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil {
		return nil, err
	}
	// After a time-out on the way, the model may have run all the same.
	c.rejected = resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode != http.StatusGatewayTimeout
	if !c.rejected {
		resp.Body = meteredBody{resp.Body, c}
	}
	return resp, nil
}

// used is what the call is charged if it ends now.
func (c *call) used() Usage {
	tokens, reported := c.reply.Tokens()
	switch {
	case !c.model && !reported:
		return Usage{}
	case !c.model || c.reply.Complete(c.whole):
		return Usage{Calls: 1, Reported: tokens}
	}
	estimate := provider.Estimate(max(c.size, c.entry.sent.Load()), &c.reply, time.Since(c.started))
	return Usage{Calls: 1, Reported: tokens, Incomplete: 1, Estimated: estimate}
}

func (c *call) end() {
	var used Usage
	if c.sent.Load() && !c.rejected {
		used = c.used()
	}
	if tokens, reported := c.reply.Tokens(); reported {
		c.entry.Tokens = &tokens
	}
	c.meter.end(c, used)
}

// meteredBody counts a reply before the box sees it.
type meteredBody struct {
	io.ReadCloser
	call *call
}

func (b meteredBody) Read(p []byte) (int, error) {
	c := b.call
	n, err := b.ReadCloser.Read(p)
	_, _ = c.reply.Write(p[:n])
	c.whole = errors.Is(err, io.EOF)
	if used := c.used(); used.total() >= c.updated+updateStep || used.Incomplete == 0 && used.total() != c.updated {
		c.updated = used.total()
		_ = c.meter.update(c, used) // The next call starts only once a save has worked.
	}
	return n, err
}
