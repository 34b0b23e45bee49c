// Package gateway is the one way out of a box that has no network.
//
// A relay in the box listens on the box's loopback and passes each connection
// over one pipe to the gateway, which runs on the host:
//
//	pip, git, curl ─▶ :31280 ─┐                  ┌─ proxy ────▶ allowed hosts
//	opencode ───────▶ :31281 ─┤                  ├─ + API key ▶ the provider
//	ssh ────────────▶ socket ─┼ relay ══ pipe ══ ┼─ filter ───▶ the ssh agent
//	a server ◀────────────────┘                  └───────────── published ports
//
// The box can replace the relay, so the relay decides nothing. Every rule and
// every limit is on this side.
package gateway

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"boxbuild/internal/gateway/mux"
	"boxbuild/internal/web"
)

// Config says what a gateway serves. The zero value serves nothing.
type Config struct {
	// Proxy turns on the proxy and the way to the provider.
	Proxy bool
	// Allow holds the values of --allow.
	Allow []string
	// Provider is the model provider's base address. Empty means opencode's own.
	Provider string
	// APIKey replaces the placeholder on requests to Provider.
	APIKey string
	// Indexes are Python indexes, with any credentials that they need.
	Indexes []string
	// CAFile is trusted besides the system's authorities and SSL_CERT_FILE.
	CAFile string
	// Ports are published from New until Close.
	Ports []Port
	// Agent is the socket of the ssh agent to forward, if any.
	Agent string
	// Log takes one Write for each line.
	Log io.Writer
}

// Gateway serves one box, through one relay after another.
type Gateway struct {
	policy       *policy
	companyProxy func(*url.URL) (*url.URL, error)
	roots        roots
	routed       transport
	provider     *provider // nil without Config.Proxy
	agent        string
	log          *journal

	learning sync.Mutex
	indexes  []*index

	listeners []net.Listener
	visitors  chan visitor
	closed    chan struct{}
}

// New checks c and listens on its ports. The host's HTTP_PROXY, HTTPS_PROXY and
// NO_PROXY apply to the gateway's own connections.
func New(c Config) (*Gateway, error) {
	if c.Log == nil {
		c.Log = io.Discard
	}
	g := &Gateway{
		policy: &policy{own: ownAddresses, lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}},
		companyProxy: httpproxy.FromEnvironment().ProxyFunc(),
		roots:        sync.OnceValues(func() (*x509.CertPool, error) { return web.Roots(c.CAFile) }),
		agent:        c.Agent,
		log:          &journal{out: c.Log, causes: map[string]int{}},
		visitors:     make(chan visitor),
		closed:       make(chan struct{}),
	}
	g.routed = routedTransport(g.roots)
	if c.Proxy {
		if err := g.configureProxy(c); err != nil {
			return nil, err
		}
	}
	for _, port := range c.Ports {
		if err := g.listen(port); err != nil {
			g.Close()
			return nil, err
		}
	}
	return g, nil
}

func (g *Gateway) configureProxy(c Config) error {
	for _, entry := range c.Allow {
		rules, err := parseAllow(entry)
		if err != nil {
			return err
		}
		g.policy.add(rules...)
	}
	// A company's index or provider is on its private network as a rule, and the
	// user has chosen it for the host as well as for the box.
	for _, address := range c.Indexes {
		u, t, err := parseURL("the Python index", address)
		if err != nil {
			return err
		}
		u.Path = cmp.Or(u.Path, "/")
		g.indexes = append(g.indexes, &index{url: u, target: t})
		g.policy.add(rulesFor(t, zonePrivate)...)
	}
	base, t, err := parseProvider(c.Provider)
	if err != nil {
		return err
	}
	g.policy.add(rulesFor(t, zonePrivate)...)
	g.provider = &provider{base: base, target: t, key: c.APIKey, transport: newTransport(g.roots)}
	g.provider.transport.Proxy = func(req *http.Request) (*url.URL, error) { return g.companyProxy(req.URL) }
	return nil
}

// Close gives up the published ports and idle connections. Call it once.
func (g *Gateway) Close() {
	close(g.closed)
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
	g.routed.CloseIdleConnections()
	if g.provider != nil {
		g.provider.transport.CloseIdleConnections()
	}
}

// greetingTimeout is shorter than await-relay's wait, so that the user gets the
// host's error, which has the cause.
const greetingTimeout = 45 * time.Second

// Serve serves the relay on pipe until it or ctx ends, and closes pipe. It
// returns an error only if the relay never came up.
func (g *Gateway) Serve(ctx context.Context, pipe io.ReadWriteCloser) error {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = pipe.Close() })
	ctx = withSession(ctx)

	patience := time.AfterFunc(greetingTimeout, cancel)
	session, err := mux.Connect(pipe)
	if !patience.Stop() {
		return fmt.Errorf("the relay did not answer in %v", greetingTimeout)
	} else if err != nil {
		return err
	}
	work.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case v := <-g.visitors:
				work.Go(func() { g.serveVisitor(ctx, v, session) })
			}
		}
	})
	err = session.Run(func(service uint32, stream *mux.Stream) {
		if stream == nil {
			g.refuse(refusef("the box had more than %d connections open", mux.MaxStreams))
			return
		}
		work.Go(func() { g.dispatch(ctx, service, stream) })
	})
	if errors.Is(err, mux.ErrProtocol) {
		g.refuse(refusef("%v", err))
	}
	return nil
}

func (g *Gateway) dispatch(ctx context.Context, service uint32, box net.Conn) {
	defer func() { _ = box.Close() }()
	switch {
	case service == serviceProxy && g.provider != nil:
		g.serveHTTP(ctx, box, kindHTTP, g.proxy)
	case service == serviceProvider && g.provider != nil:
		g.serveHTTP(ctx, box, kindProvider, g.provider.handle)
	case service == serviceAgent && g.agent != "":
		g.serveAgent(ctx, box)
	default:
		g.refuse(refusef("the box asked for service %d, which it was not given", service))
	}
}

func (g *Gateway) refuse(err error) {
	e := newEntry(kindRelay)
	e.err = err
	g.log.record(e)
}
