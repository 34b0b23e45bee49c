package gateway

import (
	"fmt"
	"net/netip"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

// FixedHosts returns, as NAME:ADDRESS, the lines of /etc/hosts that lead an open box to the
// gateway, for each host that gets a credential. A wildcard can have no such line.
func (r Routes) FixedHosts() (lines []string, err error) {
	var hosts []target
	for _, given := range r.Sources {
		if s, err := parseSource(given); err == nil && !s.wildcard {
			hosts = append(hosts, s.target)
		}
	}
	for _, s := range r.Secrets {
		for _, host := range s.Hosts {
			rules, err := parseSecretHost(host)
			switch {
			case err != nil:
				return nil, err
			case rules[0].wildcard:
				return nil, fault.Errorf("with %s the secret %s cannot be for %s, since only the names that it lists lead to the gateway; name each host", fault.Field("Network.Mode").Is("open"), s.Name, host)
			case rules[0].prefix.Addr().IsLoopback():
				hosts = append(hosts, target{host: contract.HostName})
			case rules[0].prefix.IsValid():
				hosts = append(hosts, addrTarget(rules[0].prefix.Addr(), 0))
			default:
				hosts = append(hosts, target{host: rules[0].name})
			}
		}
	}
	ns := newNames(nil, nil, false)
	for _, host := range hosts {
		if !host.isOwnLoopback() && ns.byHost[host.host] == nil {
			n := ns.find(host)
			if n == nil {
				return nil, fmt.Errorf("more than %d hosts have a secret or a login", maxNames)
			}
			n.fixed, lines = true, append(lines, host.nameInBox()+":"+addressOf(n.number).String())
		}
	}
	return lines, nil
}

// addFixed takes lines of the box's /etc/hosts, as NAME:ADDRESS, and skips those that lead elsewhere.
func (ns *names) addFixed(lines []string) {
	for _, line := range lines {
		name, address, _ := strings.Cut(line, ":")
		host, nameErr := parseNameInBox(name)
		addr, err := netip.ParseAddr(address)
		if nameErr != nil || err != nil || !addr.Is4() {
			continue
		}
		if number := uint16(addr.As4()[2])<<8 | uint16(addr.As4()[3]); addr == addressOf(number) {
			ns.put(host, number).fixed = true
		}
	}
}
