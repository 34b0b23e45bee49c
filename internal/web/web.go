// Package web makes the GET requests of all other packages. It retries what
// may pass, gives up on what stalls, goes easy on servers that throttle, and
// keeps credentials out of every error.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	userAgent  = "boxbuild/1 (pinned image builder)"
	maxBackoff = 8 * time.Second
	// maxRetryAfter is the longest wait that a server may ask for.
	maxRetryAfter = 2 * time.Minute
)

// Options configure a Client. The zero value suits an open network.
type Options struct {
	Credentials []Credential
	// CAFiles are PEM bundles to trust beside the system's and SSL_CERT_FILE.
	CAFiles []string
	// HostLimits caps the requests in flight to a host ("name" or "name:port",
	// as the address spells it). Other hosts get eight.
	HostLimits map[string]int
	// Offline fails every request with ErrOffline.
	Offline bool
	// Attempts bounds the tries of one request. The default is 5.
	Attempts int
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
	// URL may hold a user and password, which then serve its whole origin.
	URL string
	// Accept is the Accept header. A request that has one may be answered
	// compressed; others get the file's own bytes.
	Accept string
	// Limit is the largest body to take, in bytes. It must be set.
	Limit int64
}

// Response is a successful answer.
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

// Do hands the answer to read. If the body breaks off, read is called again
// with a new one, so it must start afresh each time. An error of read's own is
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
	if err := h.enter(ctx); err != nil {
		return err
	}
	defer h.leave()

	for attempt := 1; ; attempt++ {
		if cause := h.outage(); cause != nil {
			return &Error{URL: Redact(req.URL), Err: cause, unreachable: true}
		}
		if err := sleep(ctx, h.pause()); err != nil {
			return err
		}
		failure, err := c.try(ctx, u, login, req, read)
		if failure == nil {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failure.URL, failure.attempts = Redact(req.URL), attempt
		wait := retryablehttp.DefaultBackoff(c.opts.Backoff, maxBackoff, attempt-1, failure.response)
		if wait > maxRetryAfter {
			failure.Err = fmt.Errorf("%w, and the server asks for a pause of %s", failure.Err, wait.Round(time.Second))
		}
		attempts := c.opts.Attempts
		if failure.silent {
			attempts = min(attempts, silentAttempts)
		}
		if !failure.transient || attempt >= attempts || wait > maxRetryAfter {
			if failure.silent || failure.throttled() {
				h.markDown(failure.Err)
			}
			return failure
		}
		if failure.throttled() {
			h.pauseFor(wait)
		} else if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// try makes one attempt. It returns either the transfer's failure or read's own error.
func (c *Client) try(ctx context.Context, u *url.URL, login string, req Request, read func(*Response) error) (*Error, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return &Error{Err: withoutURL(err)}, nil
	}
	if login != "" {
		get.Header.Set("Authorization", login)
	}
	if req.Accept != "" {
		get.Header.Set("Accept", req.Accept)
	} else {
		// Some servers label a .tgz as gzip-encoded, and Go would unpack it.
		get.Header.Set("Accept-Encoding", "identity")
	}
	resp, err := c.http.Do(get)
	if err != nil {
		return transportError(ctx, err), nil
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		// Reading a short error page lets the connection be used again.
		_, _ = io.CopyN(io.Discard, resp.Body, 16<<10)
		return statusError(resp), nil
	}
	if resp.ContentLength > req.Limit {
		return &Error{Err: tooLarge(req.Limit)}, nil
	}
	body := &limitedBody{r: resp.Body, limit: req.Limit}
	err = read(&Response{URL: resp.Request.URL, Body: body})
	switch {
	case err == nil || body.err == nil:
		return nil, err
	case errors.Is(body.err, ErrTooLarge):
		return &Error{Err: body.err}, nil
	}
	return &Error{Err: fmt.Errorf("the download broke off: %w", body.err), transient: true, unreachable: true}, nil
}

// limitedBody remembers why reading failed, because a decoder may not pass that on.
type limitedBody struct {
	r        io.Reader
	n, limit int64
	err      error
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	if b.n += int64(n); b.n > b.limit {
		n, err = 0, tooLarge(b.limit)
	}
	if err != io.EOF {
		b.err = err
	}
	return n, err
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
