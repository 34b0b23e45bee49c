package gateway

import "boxbuild/internal/fetch/web"

// Routes say what a gateway admits and publishes. They hold no secret, and a box's plan stores them.
type Routes struct {
	// Open says that the box has a network of its own. The gateway then only adds credentials.
	Open bool `json:"open,omitempty"`
	// Proxy turns on the proxy.
	Proxy bool `json:"proxy,omitempty"`
	// Allow has the entries of the allowlist.
	Allow []string `json:"allow,omitempty"`
	// Sources are admitted to read.
	Sources []Source `json:"sources,omitempty"`
	// Secrets are put in place of their placeholders.
	Secrets []Secret `json:"secrets,omitempty"`
	// Hosts are the lines of the box's /etc/hosts, as NAME:ADDRESS, that lead to the gateway.
	Hosts []string `json:"hosts,omitempty"`
	// Legacy is for a sandbox of an earlier release, which trusts no CA of the gateway's and asks it for
	// no name. Its indexes are tunnels, as they were. It is never stored.
	Legacy bool `json:"-"`
	// Ports are published from New until Close.
	Ports []Port `json:"ports,omitempty"`
	// AgentLogin has the entries that the agent's own login needs, in a box with no key.
	AgentLogin []string `json:"agentLogin,omitempty"`
	// AgentReads has the entries for what the agent downloads in every session.
	AgentReads []string `json:"agentReads,omitempty"`
	// MaxTokens, if set, blocks further calls to the provider once they have used that many tokens.
	MaxTokens int64 `json:"maxTokens,omitempty"`
}

// ProxyURL is where a box finds the proxy.
const ProxyURL = "http://" + proxyAddr

// Resolves reports whether the gateway answers the box's lookups.
func (r Routes) Resolves() bool { return r.Proxy && !r.Open && !r.Legacy }

// Inspects reports whether the gateway may end the box's TLS, so that the box has to trust it.
func (r Routes) Inspects() bool {
	return !r.Legacy && (r.Resolves() || len(r.Sources)+len(r.Secrets) > 0)
}

// PlaceholderLogin is an Authorization that counts as none, for a client that insists on having one.
const PlaceholderLogin = "boxbuild-placeholder-the-gateway-holds-the-login"

// A Source is a registry or a repository that a box may read from, and not write to.
type Source struct {
	Kind SourceKind `json:"kind"`
	// URL has no login. Its host may be *.DOMAIN.
	URL string `json:"url"`
}

// A SourceKind says which requests count as reads.
type SourceKind string

// The kinds of source.
const (
	// SourceFiles admits GET and HEAD below its address.
	SourceFiles SourceKind = "files"
	// SourcePython is a simple index, and also admits the hosts that its files are on.
	SourcePython SourceKind = "python"
	// SourceCargo is a sparse index, and also admits the place that it names for its downloads.
	SourceCargo SourceKind = "cargo"
	// SourceNPM also admits the POST of an audit.
	SourceNPM SourceKind = "npm"
	// SourceGit admits a fetch.
	SourceGit SourceKind = "git"
)

// A Secret is a variable in which the box has a placeholder. Its hosts get the real value.
type Secret struct {
	Name string `json:"name"`
	// Hosts are each HOST[:PORT] or *.DOMAIN[:PORT].
	Hosts []string `json:"hosts"`
}

// Credentials are what a gateway holds in memory, and neither its box nor a file ever has.
type Credentials struct {
	// Values has the provider's key and each secret, by its variable.
	Values map[string]string
	// Logins are added to the reads of sources.
	Logins []web.Credential
}
