package container

import (
	"net/netip"
	"syscall"
)

// hostRoutes returns the IPv4 destinations of every routing table. /proc/net/route lacks those of most VPNs.
func hostRoutes() (routes []netip.Prefix, err error) {
	dump, err := syscall.NetlinkRIB(syscall.RTM_GETROUTE, syscall.AF_INET)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(dump)
	for _, m := range messages {
		if m.Header.Type != syscall.RTM_NEWROUTE {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return nil, err
		}
		for _, a := range attributes {
			if address, ok := netip.AddrFromSlice(a.Value); ok && a.Attr.Type == syscall.RTA_DST {
				// The second byte of a struct rtmsg is the destination's length.
				routes = append(routes, netip.PrefixFrom(address, int(m.Data[1])))
			}
		}
	}
	return routes, err
}
