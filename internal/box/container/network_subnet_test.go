package container

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func prefixes(all ...string) (parsed []netip.Prefix) {
	for _, p := range all {
		parsed = append(parsed, netip.MustParsePrefix(p))
	}
	return parsed
}

func TestSubnetsOverlapNothingUntilTheyRunOut(t *testing.T) {
	taken := prefixes("192.168.0.0/16", "172.16.0.0/12", "10.231.240.0/21", "10.231.255.77/32", "fd00::/64")
	var ranges []netip.Prefix
	for {
		subnet, within := freeSubnet(defaultRanges, taken)
		if !subnet.IsValid() {
			break
		}
		require.True(t, within.Contains(subnet.Addr()))
		require.False(t, slices.ContainsFunc(taken, subnet.Overlaps), subnet)
		taken, ranges = append(taken, subnet), append(ranges, within)
	}
	assert.Len(t, ranges, 255+512)
	assert.Equal(t, defaultRanges[2:], slices.Compact(ranges))
}

func TestSubnetsComeFromAPoolThatHasRoom(t *testing.T) {
	subnet, _ := freeSubnet(prefixes("fd00::/48", "10.0.0.0/30", "10.1.0.3/29"), nil)
	assert.Equal(t, "10.1.0.0/29", subnet.String())
}

func TestRoutesCoverThisMachinesAddresses(t *testing.T) {
	routes, err := hostRoutes()
	require.NoError(t, err)
	loopback := netip.MustParseAddr("127.0.0.1")
	assert.True(t, slices.ContainsFunc(routes, func(route netip.Prefix) bool { return route.Bits() >= 8 && route.Contains(loopback) }), routes)
}
