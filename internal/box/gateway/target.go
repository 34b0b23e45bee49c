package gateway

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// target is a destination in its one canonical spelling. Rules are matched
// against it and connections are made from it, never from the text that it
// came from, so no second parser can interpret that text differently.
type target struct {
	// host is a lower-case name with no final dot, or addr as text.
	host string
	addr netip.Addr
	port uint16
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

// isHostLoopback reports whether t names the host's loopback.
func (t target) isHostLoopback() bool { return t.host == contract.HostName || t.host == "localhost" }

// isOwnLoopback reports whether t is spelled as the box would spell its own loopback.
func (t target) isOwnLoopback() bool { return t.host == "localhost" || t.addr.IsLoopback() }

func onLoopback(t target) bool { return t.isHostLoopback() || t.addr.IsLoopback() }

func addrTarget(addr netip.Addr, port uint16) target {
	return target{host: addr.Unmap().String(), addr: addr.Unmap(), port: port}
}

// serverOf gives one spelling to all the names of the host's loopback.
func serverOf(t target) target {
	if t.isHostLoopback() || slices.Contains(loopbacks, t.addr) {
		return addrTarget(loopbacks[0], t.port)
	}
	return t
}

// url returns the path and query of u as an address on t.
func (t target) url(scheme string, u *url.URL) *url.URL {
	at := *u
	at.Scheme, at.User, at.Host = scheme, nil, strings.TrimSuffix(t.String(), ":"+defaultPorts[scheme])
	return &at
}

// addressPrefix starts the name of a bare address, such as ip-10-1-2-3. A box has no route to the address itself.
const addressPrefix = "ip-"

func (t target) nameInBox() string {
	if t.addr.IsValid() {
		return addressPrefix + strings.NewReplacer(".", "-", ":", "-").Replace(t.host)
	}
	return t.host
}

// parseNameInBox is the reverse of nameInBox.
func parseNameInBox(name string) (target, error) {
	t, err := parseHost(name)
	if digits, found := strings.CutPrefix(t.host, addressPrefix); found && !strings.Contains(digits, ".") {
		for _, separator := range []string{".", ":"} {
			if addr, err := netip.ParseAddr(strings.ReplaceAll(digits, "-", separator)); err == nil {
				return addrTarget(addr, 0), nil
			}
		}
	}
	return t, err
}

// allowEntry is the entry of an allowlist that admits t.
func (t target) allowEntry() string {
	if t.port == 80 || t.port == 443 {
		return t.host
	}
	return t.String()
}

var (
	hostName = text.Regexp(`^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*$`)
	// inet_aton accepts 2130706433, 0x7f.1 and 127.1 as addresses. No real name
	// ends in a number.
	endsInNumber = text.Regexp(`(?i)(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// parseHost reads a name, or an address without brackets.
func parseHost(host string) (target, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addrTarget(addr, 0), nil
	}
	name := strings.TrimSuffix(host, ".")
	switch {
	case len(name) > 253 || !hostName().MatchString(name):
		return target{}, errors.New("a host name holds only ASCII letters, digits, '-', '_' and dots (use the xn-- form for others)")
	case endsInNumber().MatchString(name):
		return target{}, errors.New("an address must be written in full, as four decimal numbers")
	}
	return target{host: strings.ToLower(name)}, nil
}

func parsePort(port string) (uint16, error) {
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil || n == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(n), nil
}

// parseTarget reads HOST:PORT.
func parseTarget(hostport string) (target, error) {
	host, port, err := net.SplitHostPort(hostport)
	if err != nil {
		return target{}, errors.New("a destination is HOST:PORT")
	}
	t, err := parseHost(host)
	if err == nil {
		t.port, err = parsePort(port)
	}
	return t, err
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// urlTarget is where an http or https address leads.
func urlTarget(u *url.URL) (target, error) {
	port, known := defaultPorts[u.Scheme]
	if !known {
		return target{}, errors.New("the address must start with http:// or https://")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	return parseTarget(net.JoinHostPort(u.Hostname(), port))
}

// parseURL reads an address from a setting, which is a fault.Setting or a description. Its errors never repeat the
// address, which may hold a password.
func parseURL(setting any, address string) (*url.URL, target, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, target{}, fault.Errorf("%v is not a valid URL", setting)
	}
	t, err := urlTarget(u)
	if err != nil {
		return nil, target{}, fault.Errorf("%v: %w", setting, err)
	}
	if t.host == contract.HostName { // The host does not know itself by this name.
		u.Host = target{host: "localhost", port: t.port}.String()
	}
	return u, t, nil
}
