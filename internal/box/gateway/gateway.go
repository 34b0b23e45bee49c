// Package gateway is the only route out of a box that has no network.
//
// A relay in the box listens on the box's loopback and passes each connection
// over one pipe to the gateway, which runs on the host or in a container of its own:
//
//	pip, git, curl ─▶ the proxy ────────┐                  ┌─ rules, secrets ▶ allowed hosts
//	psql, Java ─────▶ a name's address ─┤                  │
//	any lookup ─────▶ port 53 ──────────┤                  ├─ an address in the box
//	the agent ──────▶ its own port ─────┼ relay ══ pipe ══ ┼─ + API key ─────▶ the provider
//	ssh ────────────▶ a socket ─────────┤                  ├─ filter ────────▶ the ssh agent
//	a server ◀──────────────────────────┘                  └───────────────── published ports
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
	"net/netip"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"boxbuild/internal/box/gateway/mux"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/provider"
)

// Config says what a gateway serves. The zero value serves nothing.
type Config struct {
	Routes
	// Provider, if it has an address, turns on the route to it.
	Provider    provider.Provider
	Credentials Credentials
	// Ledger, if set, carries the count for MaxTokens from one gateway to the next.
	Ledger Ledger
	// AllowCommand starts the command that a refusal names. The default is "boxbuild allow".
	AllowCommand string
	// IndexProxy, if set, is the proxy for Python's indexes and for the hosts of their files.
	IndexProxy string
	// CAFiles are trusted besides the system's CA certificates and SSL_CERT_FILE.
	CAFiles []string
	// Agent is the socket of the ssh agent to forward, if any.
	Agent string
	// Log receives one Write for each line.
	Log io.Writer
	// Contact, if set, is called for each attempt to reach a host. Calls may overlap.
	Contact func(Contact)
	// Namer names the settings in refusals and in the summary.
	Namer fault.Namer
	// Container is nil for a gateway on the host.
	Container *Container
	// Succession, if set, has what this gateway takes over from the last one, which must be closed.
	Succession *Succession
}

// Gateway serves one box. If its relay restarts, the same Gateway serves the new one.
type Gateway struct {
	policy       *policy
	companyProxy func(*url.URL) (*url.URL, error)
	roots        roots
	dialer       dialer
	routed       transports
	recent       recentRoutes
	routes       Routes
	// authority is nil if the gateway ends no TLS.
	authority *authority
	names     *names
	secrets   []secret
	// logins are by serverOf, which their prefixes are spelled with too.
	logins map[target][]web.Credential
	// pathTokens are by serverOf too.
	pathTokens   map[target][]string
	allowCommand string
	provider     *providerRoute // nil without Config.Provider
	agent        string
	log          *journal

	learning sync.Mutex
	indexes  []*index
	// remotes are the sources that are git's.
	remotes []*source
	// indexProxy serves the targets in indexHosts.
	indexProxy *url.URL
	indexHosts sync.Map

	listeners []net.Listener
	inbounds  chan inbound
	closed    chan struct{}
}

// New checks c and listens on its ports. The host's HTTP_PROXY, HTTPS_PROXY,
// ALL_PROXY and NO_PROXY apply to the gateway's own connections.
func New(c Config) (*Gateway, error) {
	if c.Log == nil {
		c.Log = io.Discard
	}
	if c.Succession == nil {
		c.Succession = new(Succession)
	}
	if c.Succession.log == nil {
		c.Succession.log = &journal{out: c.Log, contact: c.Contact, namer: c.Namer, causes: map[string]int{}}
	}
	g := &Gateway{
		policy: &policy{open: c.Open, container: c.Container, own: c.Container.ownAddresses, lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}},
		companyProxy: companyProxy(c.Container),
		dialer:       dialer{c.Container},
		roots:        sync.OnceValues(func() (*x509.CertPool, error) { return web.Roots(c.CAFiles...) }),
		routes:       c.Routes,
		logins:       map[target][]web.Credential{},
		pathTokens:   map[target][]string{},
		allowCommand: cmp.Or(c.AllowCommand, "boxbuild allow"),
		agent:        c.Agent,
		log:          c.Succession.log,
		inbounds:     make(chan inbound),
		closed:       make(chan struct{}),
	}
	g.routed, g.names = newTransports(g.roots, g.dialer), newNames(g.policy, g.log, c.Legacy)
	if err := g.configure(c); err != nil {
		return nil, err
	}
	if err := g.configureProvider(c); err != nil {
		return nil, err
	}
	for _, port := range c.Ports {
		if err := g.listen(port); err != nil {
			g.Close()
			return nil, err
		}
	}
	return g, nil
}

// companyProxy falls back on ALL_PROXY, as curl and pip do.
func companyProxy(c *Container) func(*url.URL) (*url.URL, error) {
	config, all := httpproxy.FromEnvironment(), cmp.Or(os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	if c != nil {
		config = &httpproxy.Config{HTTPProxy: c.Proxies["HTTP_PROXY"], HTTPSProxy: c.Proxies["HTTPS_PROXY"], NoProxy: c.Proxies["NO_PROXY"]}
		all = c.Proxies["ALL_PROXY"]
	}
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	return config.ProxyFunc()
}

func (g *Gateway) configure(c Config) (err error) {
	if c.Inspects() {
		if c.Succession.authority == nil {
			if c.Succession.authority, err = newAuthority(); err != nil {
				return err
			}
		}
		g.authority = c.Succession.authority
	}
	if c.IndexProxy != "" {
		if g.indexProxy, err = url.Parse(c.IndexProxy); err != nil {
			return errors.New("pip's proxy setting is not an address; write it as http://USER:PASSWORD@HOST:PORT")
		}
	}
	g.names.addFixed(c.Hosts)
	if err := cmp.Or(g.Allow(c.Allow...), g.addSources(c)); err != nil {
		return err
	}
	return g.addSecrets(c)
}

// Allow adds entries to the allowlist. It is safe to call while the gateway serves.
func (g *Gateway) Allow(entries ...string) error {
	defer g.names.updateAll()
	for _, entry := range entries {
		rules, err := parseAllow(entry)
		if err != nil {
			return err
		}
		if g.routes.Legacy && !rules[0].isWhole() {
			return fmt.Errorf("a sandbox of an earlier release takes no rule with a method or a path, such as %.300q; allow the whole host, or create the sandbox again", entry)
		}
		g.policy.add(rules...)
		// With the user's agent, an allowed host takes ssh too.
		for _, r := range rules {
			if g.agent != "" && r.isWhole() && r.port == 0 {
				r.port = sshPort
				g.policy.add(r)
			}
		}
	}
	return nil
}

// Close releases the published ports and idle connections. Call it once.
func (g *Gateway) Close() {
	close(g.closed)
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
	g.routed.close()
	if g.provider != nil {
		g.provider.transport.CloseIdleConnections()
	}
}

// greetingTimeout is shorter than the box's wait, so that the user gets the
// host's error, which has the cause.
const greetingTimeout = helper.RelayTimeout * 3 / 4

// Serve serves the relay on pipe until it or ctx ends, and closes pipe. It
// returns an error only if the relay never came up.
func (g *Gateway) Serve(ctx context.Context, pipe io.ReadWriteCloser) error {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = pipe.Close() })
	ctx = withSession(ctx)

	timeout := time.AfterFunc(greetingTimeout, cancel)
	session, err := mux.Connect(pipe)
	if !timeout.Stop() {
		return fmt.Errorf("the relay did not answer in %v", greetingTimeout)
	} else if err != nil {
		return err
	}
	defer g.names.attach(session)()
	session.OnBusy = func(service uint32) { g.names.reportBusy(place(service)) }
	work.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case v := <-g.inbounds:
				work.Go(func() { g.serveInbound(ctx, v, session) })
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
	case service == serviceProxy && g.routes.Proxy:
		g.serveHTTP(ctx, box, kindHTTP, g.proxy)
	case service == serviceProvider && g.provider != nil:
		g.serveHTTP(ctx, box, kindProvider, g.provider.handle)
	case service == serviceAgent && g.agent != "":
		g.serveAgent(ctx, box)
	case service == serviceDNS && g.routes.Resolves():
		g.serveDNS(box)
	default:
		if t, known := g.names.targetOf(place(service)); known {
			g.servePlace(ctx, box, t)
		} else {
			g.refuse(refusef("the box asked for service %d, which it was not given", service))
		}
	}
}

func (g *Gateway) refuse(err error) {
	e := newEntry(kindRelay)
	e.err = err
	g.log.record(e)
}
