package container

import (
	"io"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
	"boxbuild/internal/text"
)

const maxAllow = 1000

var headerName = text.Regexp(`^[A-Za-z][\w-]{0,63}$`)

// NetworkMode says what a box can reach.
type NetworkMode string

// The network modes. The empty mode means NetworkOpen.
const (
	// NetworkOpen is the engine's default network: all that the host reaches.
	NetworkOpen NetworkMode = "open"
	// NetworkAllowlist leaves the box no route and no DNS. Its one way out is
	// a gateway in the calling process, which also holds the API key.
	NetworkAllowlist NetworkMode = "allowlist"
	// NetworkNone leaves the box its own loopback and nothing else.
	NetworkNone NetworkMode = "none"
)

// Network describes a box's ways out. The zero value is an open network.
type Network struct {
	Mode NetworkMode
	// Allow is what NetworkAllowlist admits besides the provider and the Python
	// indexes. An entry is HOST[:PORT], where HOST is a name, "*.example.com",
	// an address or a range such as "10.1.0.0/16". With no port it admits 80
	// and 443. One host with another port is also reached without the proxy.
	Allow []string
	// Provider names the model provider: opencode, anthropic, openai, google,
	// openrouter, ollama, or custom[:PROTOCOL]. Empty means the usual one of the
	// image's agent. With it, or with ProviderURL, opencode calls no other,
	// whatever model its settings name.
	Provider string
	// ProviderURL replaces the provider's base address, which is the only place
	// that the gateway sends the API key to.
	ProviderURL string
	// ProviderHeader names the header that takes the key, if not the protocol's own.
	ProviderHeader string
	// MaxTokens, if set, makes the gateway refuse further model calls once the
	// provider has reported so many tokens. With it, as with ProviderHeader, the
	// provider is reached through the gateway in NetworkOpen too.
	MaxTokens int64
	// PythonIndexes are the simple indexes that NetworkAllowlist admits, with
	// the hosts that their files are on. Nil means those that the host's pip is
	// configured with.
	PythonIndexes []string
	// SSHAgent lets the box sign with the host's ssh agent. It needs NetworkOpen.
	SSHAgent bool
	// Join names a network of the engine, such as Compose's, that the box is on in
	// place of the default one. It needs NetworkOpen.
	Join string
}

// Gateway is what the process that serves a box's Network keeps to itself.
// None of it is stored with the box. The zero value is ready to use.
type Gateway struct {
	// APIKey is put on requests to the provider where the gateway holds the key, as
	// in NetworkAllowlist. Empty means, for a run, the provider's variable in Spec.Env.
	// A monitor uses it for the provider opencode alone.
	APIKey string
	// Keys gives a monitor the value of a provider's variable. Nil means its own
	// environment. A sandbox that was made without that variable gets no key.
	Keys interface{ Key(variable string) string }
	// SSHAuthSock is the ssh agent's socket. Empty means $SSH_AUTH_SOCK.
	SSHAuthSock string
	// Log takes one Write, of one JSON line, for each connection. The writes of
	// one Run or Monitor do not overlap. Nil means a file of bounded size for each
	// box, in the folder egress-v1 of Options.StateDir.
	Log io.Writer

	// forRun says that the process which makes the box also serves it.
	forRun bool
}

func (n Network) validate() error {
	switch n.Mode {
	case "", NetworkOpen, NetworkAllowlist, NetworkNone:
	default:
		return fault.Invalid("unknown network mode %q: use open, allowlist or none", n.Mode)
	}
	if len(n.Allow) > 0 && n.Mode != NetworkAllowlist {
		return fault.Invalid("Network.Allow has no effect without Network.Mode=allowlist: add that, or drop Network.Allow")
	}
	if n.SSHAgent && n.Closed() {
		return fault.Invalid("Network.SSHAgent cannot work with Network.Mode=%s, where ssh has no route: push over https, or use Network.Mode=open", n.Mode)
	}
	if n.Join != "" && n.Closed() {
		return fault.Invalid("Network.Join cannot work with Network.Mode=%s, where the box has no route: use Network.Mode=open, or Network.Allow=HOST:PORT in allowlist mode", n.Mode)
	}
	if n.Join != "" && !networkName().MatchString(n.Join) {
		return fault.Invalid("%.300q is not a network's name: 'docker network ls' lists them", n.Join)
	}
	if _, err := provider.Find(n.Provider); err != nil {
		return fault.Invalid("%w", err)
	}
	if n.ProviderHeader != "" && !headerName().MatchString(n.ProviderHeader) {
		return fault.Invalid("Network.ProviderHeader takes only a header's name, such as api-key: put the key in the provider's variable")
	}
	if n.MaxTokens < 0 {
		return fault.Invalid("Network.MaxTokens cannot be negative: give a number of tokens, or 0 for no limit")
	}
	if n.ProviderURL != "" {
		if err := gateway.CheckProvider(n.ProviderURL); err != nil {
			return fault.Invalid("%w", err)
		}
	}
	if len(n.Allow) > maxAllow {
		return fault.Invalid("Network.Allow takes at most %d hosts: use wildcards or ranges", maxAllow)
	}
	for _, entry := range n.Allow {
		if err := gateway.CheckAllow(entry); err != nil {
			return fault.Invalid("%w", err)
		}
	}
	return nil
}

// Closed reports whether the box has no network interface but its loopback.
func (n Network) Closed() bool {
	return n.Mode == NetworkAllowlist || n.Mode == NetworkNone
}
