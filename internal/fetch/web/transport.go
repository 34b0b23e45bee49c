package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	maxRedirects   = 10
	maxHeaderBytes = 256 << 10
	dialTimeout    = 10 * time.Second
)

var errStalled = errors.New("the server stalled")

// transport adds credentials to each hop on its own, so that none follows a
// redirect to another server, and ends transfers that stall.
type transport struct {
	base    func() (*http.Transport, error)
	auth    *keychain
	stall   time.Duration
	offline bool
}

func newTransport(opts Options, auth *keychain) *transport {
	usual := httpproxy.FromEnvironment().ProxyFunc()
	proxy := func(r *http.Request) (*url.URL, error) {
		first := r
		for first.Response != nil { // A redirect uses the proxy of the original request.
			first = first.Response.Request
		}
		if opts.Proxy == nil || opts.Proxy(first.URL) == "" {
			return usual(r.URL)
		}
		own, err := url.Parse(opts.Proxy(first.URL))
		if err != nil {
			// The parser's error would quote the password.
			return nil, permanentError{errors.New("the proxy setting is not an address; write it as http://USER:PASSWORD@HOST:PORT")}
		}
		return own, nil
	}
	base := sync.OnceValues(func() (*http.Transport, error) {
		roots, err := Roots(opts.CAFiles...)
		if err != nil {
			return nil, permanentError{err}
		}
		return &http.Transport{
			Proxy:                  proxy,
			DialContext:            (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:        &tls.Config{RootCAs: roots},
			MaxIdleConnsPerHost:    defaultHostLimit,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: maxHeaderBytes,
		}, nil
	})
	return &transport{base: base, auth: auth, stall: opts.Stall, offline: opts.Offline}
}

// Roots returns the system's CAs with those of SSL_CERT_FILE, which Go ignores
// on macOS, and of other bundles.
func Roots(others ...string) (*x509.CertPool, error) {
	bundle := os.Getenv("SSL_CERT_FILE")
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if bundle != "" {
		pem, err := os.ReadFile(bundle)
		if err != nil {
			return nil, fmt.Errorf("SSL_CERT_FILE: %w; point it at a PEM bundle or unset it", err)
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("SSL_CERT_FILE: %s holds no certificate; point it at a PEM bundle or unset it", bundle)
		}
	}
	for _, file := range others {
		// These come from other tools' settings. A stale one matters only if a
		// server needs it, and that error names the fix.
		if file == bundle {
			continue
		}
		if pem, err := os.ReadFile(file); err == nil {
			roots.AppendCertsFromPEM(pem)
		}
	}
	return roots, nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.offline {
		return nil, ErrOffline
	}
	base, err := t.base()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	watch := &watchedBody{ctx: ctx, cancel: cancel, stall: t.stall}
	watch.timer = time.AfterFunc(t.stall, func() { cancel(fmt.Errorf("%w for %s", errStalled, t.stall)) })

	hop := req.Clone(ctx)
	hop.Header.Set("User-Agent", cmp.Or(req.UserAgent(), userAgent))
	// The previous hop's address may hold a signed query.
	hop.Header.Del("Referer")
	if value := t.auth.lookup(hop.URL); value != "" && hop.Header.Get("Authorization") == "" {
		hop.Header.Set("Authorization", value)
	}
	resp, err := base.RoundTrip(hop)
	watch.timer.Stop()
	if err != nil {
		err = watch.explain(err)
		cancel(nil)
		return nil, err
	}
	watch.body, resp.Body, resp.Request = resp.Body, watch, req
	return resp, nil
}

// watchedBody counts only the time spent waiting for the server, so a slow
// reader is not taken for a stall.
type watchedBody struct {
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.stall)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && err != io.EOF {
		err = w.explain(err)
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}

func (w *watchedBody) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, errStalled) {
		return cause
	}
	return err
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= maxRedirects:
		return permanentError{fmt.Errorf("more than %d redirects", maxRedirects)}
	case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
		return permanentError{errors.New("refused a redirect from https to an unencrypted address")}
	case origin(req.URL) != origin(via[0].URL):
		// net/http would pass it on to a subdomain or another port.
		req.Header.Del("Authorization")
	}
	return nil
}
