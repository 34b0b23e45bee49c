package runtime

import (
	"io"

	"boxbuild/internal/gateway"
)

const maxAllow = 1000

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
	// and 443.
	Allow []string
	// ProviderURL is the base address of opencode's model provider. It is the
	// only place that the gateway sends the API key to. Empty means opencode's
	// own.
	ProviderURL string
	// PythonIndexes are the simple indexes that NetworkAllowlist admits, with
	// the hosts that their files are on. Nil means those that the host's pip is
	// configured with.
	PythonIndexes []string
	// SSHAgent lets the box sign with the host's ssh agent. It needs NetworkOpen.
	SSHAgent bool
}

// Gateway is what the process that serves a box's Network keeps to itself.
// None of it is stored with the box. The zero value is ready to use.
type Gateway struct {
	// APIKey is put on requests to the provider in NetworkAllowlist, and is unused
	// in the other modes. Empty means, for a run, the OPENCODE_API_KEY of Spec.Env,
	// and for a monitor, that of its own environment. A sandbox that was made
	// without that variable gets no key.
	APIKey string
	// SSHAuthSock is the ssh agent's socket. Empty means $SSH_AUTH_SOCK.
	SSHAuthSock string
	// Log takes one Write, of one JSON line, for each connection. The writes of
	// one Run or Monitor do not overlap. Nil means a file of bounded size for each
	// box, in the folder egress-v1 of Options.StateDir.
	Log io.Writer
}

func (n Network) validate() error {
	switch n.Mode {
	case "", NetworkOpen, NetworkAllowlist, NetworkNone:
	default:
		return invalidf("unknown network mode %q: use open, allowlist or none", n.Mode)
	}
	if len(n.Allow) > 0 && n.Mode != NetworkAllowlist {
		return invalidf("--allow has no effect without --network allowlist: add that, or drop --allow")
	}
	if n.SSHAgent && n.closed() {
		return invalidf("--ssh-agent cannot work with --network %s, where ssh has no route: push over https, or use --network open", n.Mode)
	}
	if n.ProviderURL != "" {
		if err := gateway.CheckProvider(n.ProviderURL); err != nil {
			return invalidf("%w", err)
		}
	}
	if len(n.Allow) > maxAllow {
		return invalidf("--allow takes at most %d hosts: use wildcards or ranges", maxAllow)
	}
	for _, entry := range n.Allow {
		if err := gateway.CheckAllow(entry); err != nil {
			return invalidf("%w", err)
		}
	}
	return nil
}

// closed reports whether the box has no network interface but its loopback.
func (n Network) closed() bool {
	return n.Mode == NetworkAllowlist || n.Mode == NetworkNone
}
