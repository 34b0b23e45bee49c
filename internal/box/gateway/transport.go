package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// roots returns the CA certificates that the host trusts. Reading them takes tens of
// milliseconds, which the start of a box does not wait for.
type roots func() (*x509.CertPool, error)

// transport makes the gateway's own requests.
type transport struct {
	*http.Transport
	trust func() error
}

func newTransport(load roots) transport {
	t := &http.Transport{
		DialContext:            (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:        new(tls.Config),
		TLSHandshakeTimeout:    dialTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		// A connection that died while the host slept must not take new requests.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	return transport{t, sync.OnceValue(func() (err error) {
		t.TLSClientConfig.RootCAs, err = load()
		return err
	})}
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.trust(); err != nil {
		return nil, err
	}
	return t.Transport.RoundTrip(req)
}

type routeKey struct{}

// addTo adds the route to ctx, for a request through routedTransport.
func (r route) addTo(ctx context.Context) context.Context {
	return context.WithValue(ctx, routeKey{}, r)
}

// routedTransport connects only where a request's route leads. A request
// without one has no addresses, and fails.
func routedTransport(load roots) transport {
	t := newTransport(load)
	toProxy := t.DialContext
	t.Proxy = func(req *http.Request) (*url.URL, error) {
		r, _ := req.Context().Value(routeKey{}).(route)
		return r.proxy, nil
	}
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		r, _ := ctx.Value(routeKey{}).(route)
		if r.proxy != nil {
			return toProxy(ctx, network, addr)
		}
		return r.dial(ctx)
	}
	return t
}
