package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/proxy"

	"boxbuild/internal/fetch/web"
)

const (
	dialTimeout = 30 * time.Second
	// proxiedLookupTimeout is short, since a network with a proxy often drops
	// queries for outside names.
	proxiedLookupTimeout = 2 * time.Second
	routeLife            = 10 * time.Second
	// nextAddressDelay is RFC 8305's: a dead IPv6 route must not stall IPv4.
	nextAddressDelay = 250 * time.Millisecond
)

// route is an allowed destination and the way to connect to it.
type route struct {
	target target
	addrs  []netip.Addr
	// proxy is the company's, if it applies. It is given the name, not addrs.
	proxy  *url.URL
	roots  roots
	dialer dialer
}

// admit applies the policy.
func (g *Gateway) admit(ctx context.Context, scheme string, t target) (r route, err error) {
	err = g.withFileHosts(ctx, func() (err error) {
		r, err = g.plan(ctx, scheme, t)
		return err
	})
	return r, err
}

// recentRoutes spare each request of an install a lookup of its own.
type recentRoutes struct {
	mu     sync.Mutex
	since  time.Time
	routes map[routeName]route
}

type routeName struct {
	scheme string
	target target
}

func (c *recentRoutes) get(name routeName) (route, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) > routeLife {
		c.since, c.routes = time.Now(), map[routeName]route{}
	}
	r, found := c.routes[name]
	return r, found
}

func (c *recentRoutes) put(name routeName, r route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes[name] = r
}

// plan is admit with only the rules that there are now.
func (g *Gateway) plan(ctx context.Context, scheme string, t target) (route, error) {
	name := routeName{scheme, t}
	if r, found := g.recent.get(name); found {
		return r, nil
	}
	r, err := g.findRoute(ctx, scheme, t)
	if err == nil {
		g.recent.put(name, r)
	}
	return r, err
}

func (g *Gateway) findRoute(ctx context.Context, scheme string, t target) (r route, err error) {
	r.target, r.roots, r.dialer = t, g.roots, g.dialer
	if !t.isHostLoopback() {
		if r.proxy, err = g.companyProxy(&url.URL{Scheme: scheme, Host: t.String()}); err != nil {
			return r, err
		}
		if _, ofIndex := g.indexHosts.Load(t); ofIndex && g.indexProxy != nil {
			r.proxy = g.indexProxy
		}
	}
	timeout := dialTimeout
	if r.proxy != nil {
		timeout = proxiedLookupTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	r.addrs, err = g.policy.check(ctx, t)
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved && r.proxy != nil {
		return r, nil // The name is allowed, and only the proxy can resolve it.
	}
	return r, err
}

// dial opens a byte stream to the destination.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.proxy == nil {
		return r.dialDirect(ctx)
	}
	conn, err := r.dialProxy(ctx)
	if err != nil {
		return nil, fmt.Errorf("through the host's proxy %s: %w", r.proxy.Host, err)
	}
	return conn, nil
}

func (r route) dialDirect(ctx context.Context) (net.Conn, error) {
	type attempt struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, done := make(chan attempt), make(chan struct{})
	defer close(done)
	err := errors.New("the name has no address")
	for next, pending := 0, 0; next < len(r.addrs) || pending > 0; {
		if next < len(r.addrs) {
			go func(to netip.AddrPort) {
				conn, err := r.dialer.DialContext(ctx, "tcp", to.String())
				select {
				case results <- attempt{conn, err}:
				case <-done:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(netip.AddrPortFrom(r.addrs[next], r.target.port))
			next, pending = next+1, pending+1
		}
		select {
		case a := <-results:
			if a.err == nil {
				return a.conn, nil
			}
			err, pending = a.err, pending-1
		case <-time.After(nextAddressDelay):
		}
	}
	return nil, err
}

func (r route) dialProxy(ctx context.Context) (net.Conn, error) {
	if r.proxy.Scheme != "http" && r.proxy.Scheme != "https" {
		client, err := proxy.FromURL(r.proxy, r.dialer)
		socks, ok := client.(proxy.ContextDialer)
		if err != nil || !ok {
			return nil, errors.New("a proxy's scheme must be http, https or socks5")
		}
		return socks.DialContext(ctx, "tcp", r.target.String())
	}
	at, err := urlTarget(r.proxy)
	if err != nil {
		return nil, err
	}
	conn, err := r.dialer.DialContext(ctx, "tcp", at.String())
	if err != nil {
		return nil, err
	}
	if r.proxy.Scheme == "https" {
		pool, err := r.roots()
		if err != nil {
			_ = conn.Close()
			return nil, err
		}
		conn = tls.Client(conn, &tls.Config{RootCAs: pool, ServerName: at.host})
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := r.requestTunnel(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (r route) requestTunnel(conn net.Conn) error {
	to := r.target.String()
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	if user := r.proxy.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", web.Basic(user.Username(), password))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	// A TLS server does not speak first, so nothing is lost with this buffer.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeader)), req)
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}
