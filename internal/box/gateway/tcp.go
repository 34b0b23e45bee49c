package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const (
	// serviceTCP is the service of the first forward. The relay knows the number.
	serviceTCP = 256
	// maxForwards keeps the addresses in one /24, and the relay's descriptors few.
	maxForwards = 250
)

// A tcpForward serves a client that cannot use a proxy. In the box, name resolves
// to an address on loopback, where the relay listens on the target's port.
type tcpForward struct {
	name   string
	listen netip.AddrPort
	target target
}

// tcpForwards returns a forward for each entry that names one host and a port. Ports 80
// and 443 are left to the proxy, since many sites share them.
func tcpForwards(allow []string) (forwards []tcpForward) {
	var names []string
	for _, entry := range allow {
		t, err := parseTarget(entry)
		if err != nil || t.port == 80 || t.port == 443 || t.port == sshPort || len(forwards) == maxForwards {
			continue
		}
		name := t.host
		if onLoopback(t) {
			name, t = hostAlias, target{host: hostAlias, port: t.port}
		} else if t.addr.IsValid() {
			// The box has no route to the address itself.
			name = "ip-" + strings.NewReplacer(".", "-", ":", "-").Replace(t.host)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		listen := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 77, 0, byte(1 + slices.Index(names, name))}), t.port)
		if !slices.ContainsFunc(forwards, func(f tcpForward) bool { return f.listen == listen }) {
			forwards = append(forwards, tcpForward{name, listen, t})
		}
	}
	return forwards
}

// TCPHosts returns, as NAME:ADDRESS, what the box's /etc/hosts needs for Config.TCP.
func TCPHosts(allow []string) (hosts []string) {
	for _, f := range tcpForwards(allow) {
		hosts = append(hosts, f.name+":"+f.listen.Addr().String())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// serveTCP forwards a connection to t. It bypasses the company's proxy, as the same client would on the host.
func (g *Gateway) serveTCP(ctx context.Context, box net.Conn, t target) {
	e := newEntry(kindTCP)
	defer g.log.record(e)
	e.Target = t.String()
	lookupCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	r := route{target: t}
	r.addrs, e.err = g.policy.check(lookupCtx, t)
	if e.err != nil {
		return
	}
	var server net.Conn
	server, e.err = r.dial(ctx)
	if e.err != nil {
		return
	}
	checked := &helloChecker{Conn: box, target: t}
	g.log.connected(e)
	splice(ctx, checked, server, e)
	e.err = checked.refused
}

// helloChecker applies the tunnels' server name check to a client that starts with TLS. It checks
// within the first Read, since in some protocols the server speaks first.
type helloChecker struct {
	net.Conn
	target  target
	rest    io.Reader
	refused error
}

func (c *helloChecker) Read(p []byte) (int, error) {
	if c.rest == nil {
		ahead := bufio.NewReader(c.Conn)
		var hello []byte
		if startsWithHello(ahead) && !c.target.addr.IsValid() {
			hello, c.refused = checkHello(ahead, c.target)
			if c.refused != nil {
				return 0, c.refused
			}
		}
		c.rest = io.MultiReader(bytes.NewReader(hello), ahead)
	}
	return c.rest.Read(p)
}

func (c *helloChecker) CloseWrite() error { return closeWrite(c.Conn) }

// startsWithHello looks for a TLS handshake record that holds a ClientHello.
func startsWithHello(ahead *bufio.Reader) bool {
	const handshake, major, clientHello = 22, 3, 1
	if first, _ := ahead.Peek(1); len(first) == 0 || first[0] != handshake {
		return false
	}
	start, err := ahead.Peek(6)
	return err == nil && start[1] == major && start[5] == clientHello
}
