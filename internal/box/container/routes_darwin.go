package container

import (
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/net/route"
)

// hostRoutes returns the IPv4 destinations of the routing table. The engine's VM reaches them through this machine.
func hostRoutes() (routes []netip.Prefix, err error) {
	dump, err := route.FetchRIB(syscall.AF_INET, route.RIBTypeRoute, 0)
	if err != nil {
		return nil, err
	}
	messages, err := route.ParseRIB(route.RIBTypeRoute, dump)
	for _, message := range messages {
		m, ok := message.(*route.RouteMessage)
		if !ok || len(m.Addrs) <= syscall.RTAX_NETMASK {
			continue
		}
		destination, ok := m.Addrs[syscall.RTAX_DST].(*route.Inet4Addr)
		if !ok {
			continue
		}
		bits := 0
		if m.Flags&syscall.RTF_HOST != 0 {
			bits = 32
		} else if mask, ok := m.Addrs[syscall.RTAX_NETMASK].(*route.Inet4Addr); ok {
			bits, _ = net.IPMask(mask.IP[:]).Size()
		}
		routes = append(routes, netip.PrefixFrom(netip.AddrFrom4(destination.IP), bits))
	}
	return routes, err
}
