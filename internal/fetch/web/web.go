// Package web makes the HTTP requests of all other packages. It retries transient
// failures, ends stalled transfers, slows down for servers that throttle, and
// keeps credentials out of every error.
package web

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"boxbuild/internal/files"
	"boxbuild/internal/wait"
)

const (
	userAgent  = "boxbuild/1 (pinned image builder)"
	maxBackoff = 8 * time.Second
)

// Options configure a Client. The zero value suits an open network.
type Options struct {
	Credentials []Credential
	// CAFiles are PEM bundles to trust beside the system's and SSL_CERT_FILE.
	CAFiles []string
	// Proxy, if it returns an address for a request, overrides the environment's.
	Proxy func(*url.URL) string
	// HostLimits caps the requests in flight to a host ("name" or "name:port",
	// as the address spells it). Other hosts get eight.
	HostLimits map[string]int
	// Offline fails every request with ErrOffline.
	Offline bool
	// Attempts bounds the tries of one request, not counting throttled ones. The default is 5.
	Attempts int
	// Patience is how long throttling is waited out. The default is two minutes.
	Patience time.Duration
	// Warn reports, as one printable line, each host that begins to throttle.
	Warn func(string)
	// Backoff is the first wait between tries. It doubles from 250 ms by default.
	Backoff time.Duration
	// Stall is how long a server may be silent. The default is 30 s.
	Stall time.Duration
}

// Client is safe for concurrent use, and serves each host's requests in the
// order of their arrival.
type Client struct {
	opts  Options
	http  *http.Client
	auth  *keychain
	hosts sync.Map // of *host, by URL.Host
}

// New returns a Client. It touches no file and no network until it is used.
func New(opts Options) *Client {
	opts.Attempts = cmp.Or(opts.Attempts, 5)
	opts.Patience = cmp.Or(opts.Patience, 2*time.Minute)
	opts.Backoff = cmp.Or(opts.Backoff, 250*time.Millisecond)
	opts.Stall = cmp.Or(opts.Stall, 30*time.Second)
	auth := &keychain{credentials: slices.Clone(opts.Credentials)}
	return &Client{
		opts: opts,
		auth: auth,
		http: &http.Client{Transport: newTransport(opts, auth), CheckRedirect: checkRedirect},
	}
}

// HTTP returns the client underneath, for libraries that make their own
// requests. It has the proxy, CAs, credentials and stall detection, but no retries.
func (c *Client) HTTP() *http.Client { return c.http }

// Request names a document.
type Request struct {
	// URL may hold a user and password, which are then used for its whole origin.
	URL string
	// Accept is the Accept header. A request that has one may be answered
	// compressed; others get the file's own bytes.
	Accept string
	// Limit is the largest body to take, in bytes. It must be set.
	Limit int64
	// Header is sent too.
	Header http.Header
	// Post, if set, is the body of a POST that is safe to repeat.
	Post []byte
	// Throttled detects throttling that a server reports without a 429, from the status
	// and first bytes. It returns the cause, or nil for any other response.
	Throttled func(status int, head []byte) error
}

// Response is a successful response.
type Response struct {
	// URL is the address after redirects, against which relative links resolve.
	URL  *url.URL
	Body io.Reader
}

// Get returns the whole of a document of at most limit bytes.
func (c *Client) Get(ctx context.Context, address string, limit int64) ([]byte, error) {
	var data []byte
	err := c.Do(ctx, Request{URL: address, Limit: limit}, func(r *Response) (err error) {
		data, err = io.ReadAll(r.Body)
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Do passes the response to read. If the body is interrupted, read is called again
// with a new one, so it must start over each time. An error from read itself is
// returned as it is; any other is an *Error or the context's.
func (c *Client) Do(ctx context.Context, req Request, read func(*Response) error) error {
	u, err := Parse(req.URL)
	if err != nil {
		return err
	}
	login := c.auth.adopt(u)
	if c.opts.Offline {
		return &Error{URL: Redact(req.URL), Err: ErrOffline, unreachable: true}
	}
	h := c.host(u.Host)
	if err := h.acquire(ctx); err != nil {
		return err
	}
	defer h.release()

	var firstThrottled time.Time
	for tries, failures := 1, 0; ; tries++ {
		if cause := h.outage(); cause != nil {
			return &Error{URL: Redact(req.URL), Err: cause, unreachable: true}
		}
		if err := h.pace.wait(ctx); err != nil {
			return err
		}
		sent := time.Now()
		failure, err := c.try(ctx, u, login, req, read)
		if failure == nil || failure.notFound() {
			h.pace.answered()
		}
		if failure == nil {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failure.URL, failure.attempts = Redact(req.URL), tries
		if failure.throttled() {
			firstThrottled = cmp.Or(firstThrottled, sent)
			if !c.slowDown(h, failure, sent, firstThrottled) {
				return failure
			}
			continue
		}
		failures++
		if !failure.transient || failures >= c.opts.Attempts || failure.silent && failures >= silentAttempts {
			if failure.silent {
				h.markDown(failure.Err)
			}
			return failure
		}
		if !wait.For(ctx, retryablehttp.DefaultBackoff(c.opts.Backoff, maxBackoff, failures-1, nil)) {
			return ctx.Err()
		}
	}
}

// slowDown handles a throttled try, and reports whether to make another. first
// is when the same request was first throttled.
func (c *Client) slowDown(h *host, failure *Error, sent, first time.Time) bool {
	pause := retryablehttp.DefaultBackoff(0, 0, 0, failure.response)
	switch {
	case pause > c.opts.Patience:
		failure.Err = fmt.Errorf("%w, and the server asks for a pause of %s", failure.Err, pause.Round(time.Second))
	case !h.pace.throttled(sent, pause) || time.Since(first) >= c.opts.Patience:
		failure.Err = fmt.Errorf("%w, still after %g s of waiting", failure.Err, c.opts.Patience.Seconds())
	default:
		if c.opts.Warn != nil && !h.warned.Swap(true) {
			c.opts.Warn(fmt.Sprintf("%s is busy (%v); slowing down, and waiting for up to %g s", h.name, failure.Err, c.opts.Patience.Seconds()))
		}
		return true
	}
	// A bare 503 may be about this one file, so the others still get a try.
	if failure.Status == http.StatusTooManyRequests || pause > 0 {
		h.markDown(failure.Err)
	}
	return false
}

// try makes one attempt. It returns either the transfer's failure or read's own error.
func (c *Client) try(ctx context.Context, u *url.URL, login string, req Request, read func(*Response) error) (*Error, error) {
	method := http.MethodGet
	if req.Post != nil {
		method = http.MethodPost
	}
	out, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(req.Post))
	if err != nil {
		return &Error{Err: withoutURL(err)}, nil
	}
	maps.Copy(out.Header, req.Header)
	if login != "" {
		out.Header.Set("Authorization", login)
	}
	if req.Accept != "" {
		out.Header.Set("Accept", req.Accept)
	} else {
		// Some servers label a .tgz as gzip-encoded, and Go would unpack it.
		out.Header.Set("Accept-Encoding", "identity")
	}
	resp, err := c.http.Do(out)
	if err != nil {
		return transportError(ctx, err), nil
	}
	defer func() { _ = resp.Body.Close() }()
	buffered := bufio.NewReader(resp.Body)
	if req.Throttled != nil {
		// Peek forgets a read's error, but a body gives it again.
		head, _ := buffered.Peek(256)
		if cause := req.Throttled(resp.StatusCode, head); cause != nil {
			return &Error{Status: http.StatusTooManyRequests, Err: cause, unreachable: true}, nil
		}
	}
	if resp.StatusCode != http.StatusOK {
		// Reading a short error page lets the connection be used again.
		_, _ = io.CopyN(io.Discard, buffered, 16<<10)
		return statusError(resp), nil
	}
	if resp.ContentLength > req.Limit {
		return &Error{Err: files.TooLarge(req.Limit)}, nil
	}
	body := &recordingBody{r: files.Limit(buffered, req.Limit)}
	err = read(&Response{URL: resp.Request.URL, Body: body})
	switch {
	case err == nil || body.err == nil:
		return nil, err
	case errors.Is(body.err, ErrTooLarge):
		return &Error{Err: body.err}, nil
	}
	return &Error{Err: fmt.Errorf("the download was interrupted: %w", body.err), transient: true, unreachable: true}, nil
}

// recordingBody remembers why reading failed, because a decoder may not pass that on.
type recordingBody struct {
	r   io.Reader
	err error
}

func (b *recordingBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	if err != io.EOF {
		b.err = err
	}
	return n, err
}
