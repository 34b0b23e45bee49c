package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"boxbuild/internal/fault"
)

var allowSetting = fault.Field("Network.Allow")

// rule allows a name, the names under a domain, or a range of addresses.
type rule struct {
	name     string
	wildcard bool
	prefix   netip.Prefix
	// port is 0 for both 80 and 443.
	port uint16
	// reach is the most private zone that the name may resolve to.
	reach zone
}

func (r rule) hasPort(port uint16) bool {
	return r.port == port || r.port == 0 && (port == 80 || port == 443)
}

func (r rule) allowsName(t target) bool {
	if r.wildcard {
		return r.hasPort(t.port) && strings.HasSuffix(t.host, "."+r.name)
	}
	return r.hasPort(t.port) && t.host == r.name
}

func (r rule) allowsAddr(addr netip.Addr, port uint16) bool {
	return r.hasPort(port) && r.prefix.Contains(addr)
}

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// rulesFor allows exactly t.
func rulesFor(t target, reach zone) []rule {
	addrs := []netip.Addr{t.addr}
	if t.isHostLoopback() {
		addrs = loopbacks
	} else if !t.addr.IsValid() {
		return []rule{{name: t.host, port: t.port, reach: reach}}
	}
	var rules []rule
	for _, addr := range addrs {
		rules = append(rules, rule{prefix: netip.PrefixFrom(addr, addr.BitLen()), port: t.port})
	}
	return rules
}

// CheckAllow reports what is wrong with an entry of Config.Allow.
func CheckAllow(entry string) error {
	_, err := parseAllow(entry)
	return err
}

func parseAllow(entry string) ([]rule, error) {
	rules, err := parseRule(entry)
	if err == nil {
		return rules, nil
	}
	if _, rest, isURL := strings.Cut(entry, "://"); isURL {
		host, _, _ := strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "/")
		return nil, fault.Errorf("%s takes a host, not a URL: write %s", allowSetting, allowSetting.Is(fmt.Sprintf("%.300q", host)))
	}
	return nil, fault.Errorf("%s: %w", allowSetting.Is(fmt.Sprintf("%.300q", entry)), err)
}

func parseRule(entry string) ([]rule, error) {
	host, port := entry, uint16(0)
	if h, p, err := net.SplitHostPort(entry); err == nil {
		if port, err = parsePort(p); err != nil {
			return nil, err
		}
		host = h
		if port == sshPort {
			return nil, fault.Errorf("%s", noSSH)
		}
	} else if strings.HasPrefix(entry, "[") && strings.HasSuffix(entry, "]") {
		host = entry[1 : len(entry)-1]
	}
	if strings.Contains(host, "/") {
		prefix, err := netip.ParsePrefix(host)
		if err != nil {
			return nil, errors.New("a host is allowed as a whole, with no path, and a range is written like 10.1.0.0/16")
		}
		return []rule{{prefix: prefix.Masked(), port: port}}, nil
	}
	if host == "*" {
		return nil, fault.Errorf("to allow everything, use %s", fault.Field("Network.Mode").Is("open"))
	}
	domain, wildcard := strings.CutPrefix(host, "*.")
	if strings.Contains(domain, "*") {
		return nil, errors.New("'*' can only come first, as in *.example.com")
	}
	t, err := parseHost(domain)
	switch {
	case err != nil:
		return nil, err
	case wildcard && t.addr.IsValid():
		return nil, errors.New("a range of addresses is written like 10.1.0.0/16")
	case wildcard:
		return []rule{{name: t.host, wildcard: true, port: port}}, nil
	}
	t.port = port
	return rulesFor(t, zonePublic), nil
}
