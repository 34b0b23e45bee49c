package gateway

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// refusal is the gateway's own no, as opposed to a failure of the network.
type refusal struct {
	reason string
	// flag would have allowed the connection. Empty means that none would.
	flag string
	// unlisted is set when no rule names the destination at all.
	unlisted bool
}

func (r *refusal) Error() string {
	if r.flag == "" {
		return r.reason
	}
	return fmt.Sprintf("%s; to allow it, start the box with %s", r.reason, r.flag)
}

func refusef(format string, args ...any) error {
	return &refusal{reason: fmt.Sprintf(format, args...)}
}

// policy decides where the box may connect. It opens no connection itself.
type policy struct {
	lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	own    func() []netip.Addr

	mu    sync.Mutex
	rules []rule
}

func (p *policy) add(rules ...rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range rules {
		if !slices.Contains(p.rules, r) {
			p.rules = append(p.rules, r)
		}
	}
}

// check returns the addresses at which t may be reached. The caller connects
// to these and does not resolve the name again, so an answer that changes gains
// nothing. The error is a *refusal, or the resolver's for an allowed name.
func (p *policy) check(ctx context.Context, t target) ([]netip.Addr, error) {
	p.mu.Lock()
	rules := p.rules
	p.mu.Unlock()
	listed := func(addr netip.Addr) bool {
		return slices.ContainsFunc(rules, func(r rule) bool { return r.admitsAddr(addr, t.port) })
	}
	unlisted := &refusal{reason: t.String() + " is not on the allowlist", flag: t.flag(), unlisted: true}

	if t.addr.IsValid() || t.isHostLoopback() {
		addrs := []netip.Addr{t.addr}
		if t.isHostLoopback() {
			addrs = slices.Clone(loopbacks)
		}
		if addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !listed(a) }); len(addrs) == 0 {
			return nil, unlisted
		}
		return addrs, nil
	}

	reach, named := zonePublic, false
	for _, r := range rules {
		if r.admitsName(t) {
			reach, named = max(reach, r.reach), true
		}
	}
	// No lookup before this point: a query alone would carry data out.
	if !named {
		return nil, unlisted
	}
	addrs, err := p.lookup(ctx, t.host)
	if err != nil {
		return nil, err
	}
	var refused refusal
	own := p.own()
	for _, addr := range addrs {
		addr = addr.Unmap()
		if z := zoneOf(addr, own); z > reach && !listed(addr) {
			refused.reason = fmt.Sprintf("%s resolves to %s, %s", t.host, addr, z)
			refused.flag = strings.TrimSpace(refused.flag + " " + target{host: addr.String(), port: t.port}.flag())
		}
	}
	if refused.reason != "" {
		return nil, &refused
	}
	return addrs, nil
}
