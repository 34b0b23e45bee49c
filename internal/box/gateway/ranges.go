package gateway

import "net/netip"

// A Range is what an entry of an allowlist allows by address.
type Range struct {
	Prefix netip.Prefix
	Ports  []uint16
}

// Ranges splits a valid allowlist into what a packet filter can allow, and the
// entries that need the gateway: names, rules for requests, and the host's loopback.
func Ranges(allow []string) (ranges []Range, rest []string) {
	for _, entry := range allow {
		rules, _ := parseRule(entry)
		if len(rules) != 1 || !rules[0].isWhole() || !rules[0].prefix.IsValid() || rules[0].prefix.Addr().IsLoopback() {
			rest = append(rest, entry)
		} else {
			ranges = append(ranges, Range{rules[0].prefix, rules[0].ports()})
		}
	}
	return ranges, rest
}

// AllowEntry is the entry of an allowlist that allows a provider's valid address.
func AllowEntry(address string) string {
	_, t, _ := parseProvider(address)
	return t.String()
}
