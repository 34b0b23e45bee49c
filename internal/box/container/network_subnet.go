package container

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// subnetBits leaves a box's network eight addresses. Left to itself, Docker would give it
// up to 65,536, run out after 31 networks, and hide as many of a company's addresses.
const subnetBits = 29

// defaultRanges have room for 512 boxes each. The first two are the last that Docker hands out of their blocks,
// and the last is reserved for tests, and so is left when a VPN routes every private address.
var defaultRanges = []netip.Prefix{
	netip.MustParsePrefix("192.168.240.0/20"), netip.MustParsePrefix("172.31.240.0/20"),
	netip.MustParsePrefix("10.231.240.0/20"), netip.MustParsePrefix("198.18.240.0/20"),
}

// chooseSubnet returns a subnet that none of the engine's networks has and its machine
// has no route to, and the range that it is in.
func (e *Engine) chooseSubnet(ctx context.Context, name string, networks []engine.Network) (subnet, within netip.Prefix, err error) {
	facts, err := e.Client.Facts(ctx)
	if err != nil {
		return subnet, within, fault.Engine("create the box's network", err)
	}
	var taken, ranges []netip.Prefix
	for _, n := range networks {
		taken = append(taken, n.Subnets()...)
		if inUse, err := netip.ParsePrefix(n.Labels[networkLabel]); err == nil {
			ranges = append(ranges, inUse)
		}
	}
	if !e.Client.Remote() {
		routes, err := hostRoutes()
		if err != nil {
			return subnet, within, fmt.Errorf("cannot read this machine's routes, which the box's network must avoid: %w", err)
		}
		// A shorter prefix is a default route, or one of the halves with which a VPN overrides that.
		taken = append(taken, slices.DeleteFunc(routes, func(route netip.Prefix) bool { return route.Bits() < 8 })...)
		// Whoever sets the engine's pools does so to keep it off other addresses.
		if ranges = facts.AddressPools; len(ranges) == 0 {
			ranges = defaultRanges
		}
	}
	subnet, within = freeSubnet(ranges, taken)
	if !subnet.IsValid() && e.Client.Remote() {
		if ranges, err = e.askForRange(ctx, name); err != nil {
			return subnet, within, err
		}
		subnet, within = freeSubnet(ranges, taken)
	}
	if !subnet.IsValid() {
		err = fault.Invalid(`no address is left for the box's network, since networks and routes cover %v; add a free range under "default-address-pools" in Docker's daemon.json, %s`,
			ranges, withoutOwnNetwork())
	}
	return subnet, within, err
}

// askForRange is for a remote engine, which alone knows its machine's routes.
func (e *Engine) askForRange(ctx context.Context, name string) (ranges []netip.Prefix, err error) {
	if _, err := e.createNetwork(ctx, name, nil, netip.Prefix{}, netip.Prefix{}); err != nil {
		return nil, err
	}
	all, err := e.Client.Networks(ctx)
	if err != nil {
		return nil, fault.Engine("list the networks", err)
	}
	for _, n := range networksOf(all, name) {
		ranges = append(ranges, n.Subnets()...)
	}
	return ranges, e.RemoveNetwork(ctx, name)
}

// freeSubnet returns zero values if there is none. It chooses at random, so that boxes that start together
// seldom collide, but among the first, so that they block few of the engine's own larger subnets.
func freeSubnet(ranges, taken []netip.Prefix) (subnet, within netip.Prefix) {
	const choices, maxSearched = 128, 8192
	for _, within := range ranges {
		if !within.Addr().Is4() || within.Bits() > subnetBits {
			continue
		}
		var free []netip.Prefix
		first := binary.BigEndian.Uint32(within.Masked().Addr().AsSlice())
		for i := range uint32(min(1<<(subnetBits-within.Bits()), maxSearched)) {
			address := [4]byte(binary.BigEndian.AppendUint32(nil, first+i<<(32-subnetBits)))
			if subnet := netip.PrefixFrom(netip.AddrFrom4(address), subnetBits); !slices.ContainsFunc(taken, subnet.Overlaps) {
				free = append(free, subnet)
			}
			if len(free) == choices {
				break
			}
		}
		if len(free) > 0 {
			return free[rand.N(len(free))], within
		}
	}
	return subnet, within
}
