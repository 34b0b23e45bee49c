package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-retryablehttp"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// The kinds of failure, for errors.Is.
var (
	// ErrNotFound means that the server does not have the file.
	ErrNotFound = errors.New("not found")
	// ErrUnreachable is any failure that says nothing about the file: no
	// route, a bad certificate, a refused login, a server in trouble, or being offline.
	ErrUnreachable = errors.New("unreachable")
	ErrOffline     = fault.Errorf("not asked, because of %s", fault.Field("Options.Offline"))
	ErrTooLarge    = files.ErrTooLarge
)

// Error is a request that failed.
type Error struct {
	// URL holds no credentials.
	URL string
	// Status is the HTTP status, or 0 if there was none.
	Status int
	Err    error

	attempts    int
	response    *http.Response
	transient   bool // another try may succeed
	silent      bool // the host itself did not answer
	unreachable bool
}

func (e *Error) Error() string {
	if e.attempts > 1 {
		return fmt.Sprintf("%s: %v (%d tries)", e.URL, e.Err, e.attempts)
	}
	return fmt.Sprintf("%s: %v", e.URL, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Is matches ErrNotFound and ErrUnreachable.
func (e *Error) Is(target error) bool {
	return target == ErrNotFound && e.notFound() || target == ErrUnreachable && e.unreachable
}

func (e *Error) notFound() bool {
	return e.Status == http.StatusNotFound || e.Status == http.StatusGone
}

func (e *Error) throttled() bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable
}

func statusError(resp *http.Response) *Error {
	code := resp.StatusCode
	// The server's own status text is left out: it could hold anything.
	e := &Error{Status: code, response: resp, Err: fmt.Errorf("%d %s", code, http.StatusText(code))}
	e.unreachable = !e.notFound()
	e.transient = code == http.StatusRequestTimeout || code >= 500 && code != http.StatusNotImplemented
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		e.Err = fmt.Errorf("%w; check the credentials for this address", e.Err)
	case http.StatusProxyAuthRequired:
		e.Err = fmt.Errorf("%w; check the credentials in HTTPS_PROXY and HTTP_PROXY", e.Err)
	}
	return e
}

func transportError(ctx context.Context, err error) *Error {
	e := &Error{Err: withoutURL(err), unreachable: true}
	e.transient, _ = retryablehttp.DefaultRetryPolicy(ctx, nil, err)
	var (
		certificate *tls.CertificateVerificationError
		dns         *net.DNSError
		op          *net.OpError
		permanent   permanentError
	)
	switch {
	case errors.As(err, &permanent):
		e.transient = false
	case errors.As(err, &certificate):
		e.Err = fmt.Errorf("%w; if it has a private CA, name that CA's bundle in SSL_CERT_FILE", e.Err)
		e.transient = false
	case errors.As(err, &dns):
		e.silent, e.transient = true, !dns.IsNotFound
	case errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect"), errors.Is(err, errStalled):
		e.silent = true
	}
	return e
}

// permanentError is a failure on the client's side, which no retry would change.
type permanentError struct{ error }

// withoutURL drops the address that net/http quotes, user name and signed query included.
func withoutURL(err error) error {
	var quoted *url.Error
	if errors.As(err, &quoted) {
		return quoted.Err
	}
	return err
}
