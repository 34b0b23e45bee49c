package gateway

// This file has what differs for a gateway that runs in a container, beside an exported box.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// Container describes the place of a gateway that is not on the host.
type Container struct {
	// Host is the name that stands for the host's loopback. With none, that is refused.
	Host string
	// Proxies has HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. The environment is not read.
	Proxies map[string]string
	// FixedAllowlist says that only a new export can add an entry.
	FixedAllowlist bool
}

// A Succession is shared by the gateways that serve one box in turn. Programs in the box go on
// trusting the first CA, and the summary and the totals cover them all. The zero value is ready to use.
type Succession struct {
	authority *authority
	log       *journal
	meter     *meter
}

// checkHost refuses the host's loopback if there is no way to it. No entry could allow it then.
func (c *Container) checkHost(t target) error {
	if c == nil || c.Host != "" || !onLoopback(t) {
		return nil
	}
	return refuseHost(t.String())
}

func refuseHost(address string) error {
	return refusef("%s stands for the user's own machine, which this box's gateway has no way to; give that server an address that the cluster can reach, and export the box again", address)
}

// ownAddresses has the host's too, which would otherwise count as merely private.
func (c *Container) ownAddresses() []netip.Addr {
	own := ownAddresses()
	if c == nil || c.Host == "" {
		return own
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", c.Host) // The fixed ranges still apply.
	for _, addr := range addrs {
		own = append(own, addr.Unmap())
	}
	return own
}

// dialer makes all of the gateway's TCP connections. In a container, none goes to its own loopback.
type dialer struct{ container *Container }

var errOwnLoopback = errors.New("the container's own loopback")

// Dial is for the SOCKS client's interface.
func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	plain := net.Dialer{Timeout: dialTimeout}
	if d.container == nil {
		return plain.DialContext(ctx, network, address)
	}
	if t, err := parseTarget(address); err != nil || !t.isHostLoopback() {
		// Any name may resolve to the loopback, so the address is judged.
		outward := net.Dialer{Timeout: dialTimeout, Control: rejectLoopback}
		if conn, err := outward.DialContext(ctx, network, address); !errors.Is(err, errOwnLoopback) {
			return conn, err
		}
	}
	if d.container.Host == "" {
		return nil, refuseHost(address)
	}
	_, port, _ := net.SplitHostPort(address)
	conn, err := plain.DialContext(ctx, network, net.JoinHostPort(d.container.Host, port))
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil && ctx.Err() == nil {
		err = fmt.Errorf("the gateway is in a container, and found no server at %s on the user's machine (%w); "+
			"on Linux, have it listen on that address and not on loopback alone, as OLLAMA_HOST=%[1]s does for Ollama", failed.Addr, failed.Err)
	}
	return conn, err
}

func rejectLoopback(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	// Linux takes 0.0.0.0 for the loopback.
	if addr := to.Addr().Unmap().WithZone(""); err != nil || addr.IsLoopback() || addr.IsUnspecified() {
		return errOwnLoopback
	}
	return nil
}
