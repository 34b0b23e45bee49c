package gateway

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"boxbuild/internal/fault"
)

// refusal is an error for a connection that the gateway denies, as opposed to a network failure.
type refusal struct {
	reason fault.Message
	// allow has the entries that would have admitted the connection, if any would.
	allow []string
	// unlisted is set when no rule names the destination at all.
	unlisted bool
}

func (r *refusal) Error() string { return r.Text(nil) }

// Text is the error's text, with its settings named by name.
func (r *refusal) Text(name fault.Namer) string {
	if len(r.allow) == 0 {
		return name.Message(r.reason)
	}
	return name.Sprintf("%s; to allow it, start the box with %s", r.reason, r.fix(name))
}

// fix lists the settings that would have admitted the connection.
func (r *refusal) fix(name fault.Namer) string {
	var settings []string
	for _, entry := range r.allow {
		settings = append(settings, name.Sprintf("%s", allowSetting.Is(entry)))
	}
	return strings.Join(settings, " ")
}

func refusef(format string, args ...any) error {
	return &refusal{reason: fault.Messagef(format, args...)}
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

// check returns the addresses at which t may be reached. The caller connects to these
// and does not resolve the name again, which defeats DNS rebinding. The error is a
// *refusal, or the resolver's error for an allowed name.
func (p *policy) check(ctx context.Context, t target) ([]netip.Addr, error) {
	p.mu.Lock()
	rules := p.rules
	p.mu.Unlock()
	listed := func(addr netip.Addr) bool {
		return slices.ContainsFunc(rules, func(r rule) bool { return r.allowsAddr(addr, t.port) })
	}
	unlisted := &refusal{reason: fault.Messagef("%s is not on the allowlist", t), allow: []string{t.allowEntry()}, unlisted: true}

	if t.addr.IsValid() || t.isHostLoopback() {
		addrs := []netip.Addr{t.addr}
		if t.isHostLoopback() {
			addrs = slices.Clone(loopbacks)
		}
		addrs = slices.DeleteFunc(addrs, func(a netip.Addr) bool { return !listed(a) })
		if len(addrs) == 0 {
			return nil, unlisted
		}
		return addrs, nil
	}

	reach, named := zonePublic, false
	for _, r := range rules {
		if r.allowsName(t) {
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
			refused.reason = fault.Messagef("%s resolves to %s, %s", t.host, addr, z)
			refused.allow = append(refused.allow, target{host: addr.String(), port: t.port}.allowEntry())
		}
	}
	if len(refused.allow) > 0 {
		return nil, &refused
	}
	return addrs, nil
}
