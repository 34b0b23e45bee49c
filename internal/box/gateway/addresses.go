package gateway

import "slices"

// HasAddresses reports whether a valid allowlist admits a bare address, other than the host's loopback, as a whole.
func HasAddresses(allow []string) bool {
	return slices.ContainsFunc(allow, func(entry string) bool {
		rules, _ := parseRule(entry)
		return len(rules) == 1 && rules[0].isWhole() && rules[0].prefix.IsValid() && !rules[0].prefix.Addr().IsLoopback()
	})
}

// OnLoopback returns the entries, sources and secrets' hosts that are on the host's loopback. Of a source, whose path may hold a token, it gives only the server.
func (r Routes) OnLoopback() (local []string) {
	entries := slices.Clone(r.Allow)
	for _, s := range r.Secrets {
		entries = append(entries, s.Hosts...)
	}
	for _, given := range r.Sources {
		if s, err := parseSource(given); err == nil {
			entries = append(entries, s.target.String())
		}
	}
	for _, entry := range entries {
		if rules, _ := parseRule(entry); len(rules) > 0 && rules[0].prefix.Addr().IsLoopback() && !slices.Contains(local, entry) {
			local = append(local, entry)
		}
	}
	return local
}
