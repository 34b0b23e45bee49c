package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"boxbuild/internal/box/contract"
)

// roots returns the CA certificates that the host trusts. Reading them takes tens of
// milliseconds, which the start of a box does not wait for.
type roots func() (*x509.CertPool, error)

// transport makes the gateway's own requests.
type transport struct {
	*http.Transport
	trust func() error
}

func newTransport(load roots, via dialer) transport {
	t := &http.Transport{
		DialContext:            via.DialContext,
		TLSClientConfig:        new(tls.Config),
		TLSHandshakeTimeout:    dialTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConns:           128,
		MaxIdleConnsPerHost:    64,
		ReadBufferSize:         32 << 10,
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
func routedTransport(load roots, via dialer) transport {
	t := newTransport(load, via)
	t.Proxy = func(req *http.Request) (*url.URL, error) {
		r, _ := req.Context().Value(routeKey{}).(route)
		return r.proxy, nil
	}
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		r, _ := ctx.Value(routeKey{}).(route)
		if r.proxy != nil {
			return via.DialContext(ctx, network, addr)
		}
		return r.dial(ctx)
	}
	return t
}

// transports are the routed ones.
type transports struct {
	// plainHTTP2 is for a client that speaks that, and loopback for TLS to the host's loopback.
	usual, plainHTTP2, loopback transport
}

func newTransports(load roots, via dialer) transports {
	all := transports{routedTransport(load, via), routedTransport(load, via), routedTransport(load, via)}
	all.plainHTTP2.Protocols = new(http.Protocols)
	all.plainHTTP2.Protocols.SetUnencryptedHTTP2(true)
	config := all.loopback.TLSClientConfig
	config.InsecureSkipVerify = true // The check follows.
	config.VerifyConnection = func(state tls.ConnectionState) error { return verifyLoopback(state.PeerCertificates, config.RootCAs) }
	return all
}

// verifyLoopback takes any name of the host's loopback, since the box and the host call it differently.
func verifyLoopback(chain []*x509.Certificate, trusted *x509.CertPool) (err error) {
	opts := x509.VerifyOptions{Roots: trusted, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		opts.Intermediates.AddCert(intermediate)
	}
	for _, opts.DNSName = range []string{contract.HostName, loopbacks[0].String(), loopbacks[1].String(), "localhost"} {
		if _, err = chain[0].Verify(opts); !errors.As(err, new(x509.HostnameError)) {
			break
		}
	}
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// to returns the transport for a request to t, whose URL has its scheme.
func (all transports) to(t target, req *http.Request) transport {
	switch {
	case req.URL.Scheme == "http" && req.ProtoMajor == 2:
		return all.plainHTTP2
	case req.URL.Scheme == "https" && t.isHostLoopback():
		return all.loopback
	}
	return all.usual
}

func (all transports) close() {
	for _, t := range []transport{all.usual, all.plainHTTP2, all.loopback} {
		t.CloseIdleConnections()
	}
}
