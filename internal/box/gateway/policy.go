package gateway

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"boxbuild/internal/fault"
)

const (
	// maxRedirects is how many of the sources' last redirects stay admitted.
	maxRedirects = 1024
	// maxSuggestedPath keeps a suggested entry short enough to read.
	maxSuggestedPath = 200
)

// policy decides where the box may connect. It opens no connection itself.
type policy struct {
	lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	own    func() []netip.Addr
	// open admits all that a box with its own network reaches.
	open bool
	// container is nil on the host.
	container *Container

	mu               sync.Mutex
	rules, redirects []rule
}

func (p *policy) add(rules ...rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, rules...)
}

func (p *policy) addRedirect(rules ...rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.redirects = append(p.redirects[max(0, len(p.redirects)-maxRedirects):], rules...)
}

// forHost returns the rules for a host, on any port.
func (p *policy) forHost(t target) (found []rule) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, rules := range [][]rule{p.rules, p.redirects} {
		for _, r := range rules {
			if r.namesHost(t) {
				found = append(found, r)
			}
		}
	}
	return found
}

// forTarget returns the rules for a host and its port.
func (p *policy) forTarget(t target) []rule {
	found := slices.DeleteFunc(p.forHost(t), func(r rule) bool { return !r.names(t) })
	for i, r := range found {
		if slices.ContainsFunc(r.yieldsTo, func(limit rule) bool { return limit.names(t) }) {
			found[i].only = noRequests
		}
	}
	if p.open && !t.isHostLoopback() && (!t.addr.IsValid() || reachableFromBridge(t.addr)) {
		found = append(found, rule{})
	}
	return found
}

func reachableFromBridge(addr netip.Addr) bool {
	return !addr.IsLoopback() && zoneOf(addr, nil) != zoneReserved
}

// admitsWhole reports whether any traffic may go to t.
func (p *policy) admitsWhole(t target) bool { return slices.ContainsFunc(p.forTarget(t), rule.isWhole) }

func notListed(t target) error {
	return &refusal{reason: fault.Messagef("%s is not on the allowlist", t), allow: []string{t.allowEntry()}, unlisted: true}
}

// check returns the addresses at which t may be reached. The caller connects to these
// and does not resolve the name again, which defeats DNS rebinding. The error is a
// *refusal, or the resolver's error for an allowed name.
func (p *policy) check(ctx context.Context, t target) ([]netip.Addr, error) {
	if err := p.container.checkHost(t); err != nil {
		return nil, err
	}
	rules := p.forTarget(t)
	switch {
	case len(rules) == 0: // No lookup before this point: a query alone would carry data out.
		return nil, notListed(t)
	case t.addr.IsValid():
		return []netip.Addr{t.addr}, nil
	case t.isHostLoopback():
		return slices.DeleteFunc(slices.Clone(loopbacks), func(a netip.Addr) bool { return len(p.forTarget(addrTarget(a, t.port))) == 0 }), nil
	}
	addrs, err := p.lookup(ctx, t.host)
	if err != nil {
		return nil, err
	}
	reach := slices.MaxFunc(rules, func(a, b rule) int { return int(a.reach - b.reach) }).reach
	var refused refusal
	own := p.own()
	for _, addr := range addrs {
		at := addrTarget(addr, t.port)
		listed := slices.ContainsFunc(p.forTarget(at), func(r rule) bool { return !r.isOfSource() })
		if z := zoneOf(at.addr, own); z > reach && !listed {
			refused.reason = fault.Messagef("%s resolves to %s, %s", t.host, at.addr, z)
			entry := at.allowEntry()
			if !slices.ContainsFunc(rules, rule.isWhole) {
				entry = "HEAD " + entry // The whole address would be a way around the name's rules.
			}
			refused.allow = append(refused.allow, entry)
		}
	}
	if len(refused.allow) > 0 {
		return nil, &refused
	}
	return addrs, nil
}

// judge admits or refuses one request to t, and returns the source that it reads from, if any.
// Where the path counts, it leaves the request with the one that was judged.
func (p *policy) judge(req *http.Request, t target) (*source, error) {
	if err := p.container.checkHost(t); err != nil {
		return nil, err
	}
	rules := p.forTarget(t)
	if len(rules) == 0 {
		return nil, notListed(t)
	}
	if slices.ContainsFunc(rules, func(r rule) bool { return !r.isWhole() && r.only.path != nil }) {
		if err := setPath(req.URL, removeDotSegments(req.URL.EscapedPath())); err != nil {
			return nil, err
		}
	}
	admitted := false
	for _, r := range rules {
		if r.isWhole() || r.only.admits(req) {
			if r.isOfSource() {
				return r.only.source, nil
			}
			admitted = true
		}
	}
	if admitted {
		return nil, nil
	}
	return nil, refuseRequest(req, t, rules)
}

func refuseRequest(req *http.Request, t target, rules []rule) error {
	hasSecret := func(r rule) bool { return r.only == noRequests }
	if repository, isPush := pushedRepository(req); isPush && len(repository) <= maxSuggestedPath {
		reason := fault.Messagef("a push to %s is not allowed (%s allows it, with a token that stays outside the box)", t, secretSetting.Is("NAME="+t.allowEntry()))
		if slices.ContainsFunc(rules, hasSecret) {
			reason = fault.Messagef("no rule for %s admits this push", t)
		}
		return &refusal{reason: reason, allow: []string{"GET,POST " + t.allowEntry() + literalPattern(repository) + "/**"}}
	}
	refused := &refusal{reason: fault.Messagef("no rule for %s admits this %.20s request", t, req.Method), unlisted: true}
	if !slices.ContainsFunc(rules, func(r rule) bool { return !r.isOfSource() && !hasSecret(r) }) {
		refused.reason = fault.Messagef("%s is allowed only for downloads, and this %.20s request is none", t, req.Method)
	}
	// The narrowest entry that would admit it.
	host := t.allowEntry()
	entries := []string{req.Method + " " + host, host}
	if path := literalPattern(req.URL.EscapedPath()); len(path) <= maxSuggestedPath && !isRange().MatchString(host+path) {
		entries = slices.Insert(entries, 0, entries[0]+path)
	}
	for _, entry := range entries {
		if rules, err := parseRule(entry); err == nil && (rules[0].isWhole() || rules[0].only.admits(req)) {
			refused.allow = []string{entry}
			break
		}
	}
	return refused
}
