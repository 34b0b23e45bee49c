package gateway

import (
	"net"
	"net/netip"
	"slices"
)

// zone orders addresses from the most public to the most sensitive.
type zone int

const (
	zonePublic zone = iota
	zonePrivate
	zoneHost
	// zoneReserved holds link-local, multicast and cloud metadata addresses.
	zoneReserved
)

func (z zone) String() string {
	return [...]string{"a public address", "a private address", "an address of the host", "a link-local, metadata or reserved address"}[z]
}

var (
	reservedRanges = prefixes(
		"0.0.0.0/8", "192.0.0.0/24", "240.0.0.0/4",
		// Cloud metadata services that are not link-local.
		"100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128",
		// Old ways of wrapping an IPv4 address, which could be any of the above.
		"::/96", "::ffff:0:0:0/96", "2001::/32", "2002::/16", "64:ff9b:1::/48",
	)
	// VPNs and clusters use these as they use RFC 1918's.
	privateRanges = prefixes("100.64.0.0/10", "198.18.0.0/15", "fec0::/10")
	// On an IPv6-only network every IPv4 host appears in this range.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// zoneOf classifies addr, given the addresses of the host's own interfaces.
func zoneOf(addr netip.Addr, own []netip.Addr) zone {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch {
	case addr.IsLoopback():
		return zoneHost
	case !addr.IsGlobalUnicast(), slices.ContainsFunc(reservedRanges, holds):
		return zoneReserved
	case slices.Contains(own, addr):
		return zoneHost
	case addr.IsPrivate(), slices.ContainsFunc(privateRanges, holds):
		return zonePrivate
	}
	return zonePublic
}

// ownAddresses is called for each connection, since a laptop's addresses change.
func ownAddresses() (own []netip.Addr) {
	// Where the list cannot be read, the fixed ranges still apply.
	addrs, _ := net.InterfaceAddrs()
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}
