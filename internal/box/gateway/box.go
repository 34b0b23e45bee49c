package gateway

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/provider"
)

// placeholderKey is what the box holds in place of the key.
const placeholderKey = "boxbuild-placeholder-the-gateway-holds-the-key"

// The services that the relay can ask for.
const (
	serviceProxy = iota + 1
	serviceProvider
	serviceAgent
	// From this one up, the relay goes on without a service whose port is taken. Each place is one of those.
	serviceDNS = 256
)

// The relay's addresses in the box. The ports are ones that development servers do not
// use, below the kernel's ephemeral range.
const (
	proxyAddr    = "127.0.0.1:31280"
	providerAddr = "127.0.0.1:31281"
	dnsAddr      = Resolver + ":53"
	agentSocket  = "/tmp/.boxbuild-ssh-agent"
)

// Resolver is the box's name server. It is also the one that programs ask if none is configured.
const Resolver = "127.0.0.1"

// Listeners are where the relay that Serve expects has to listen.
func (g *Gateway) Listeners() (all []helper.Listener) {
	if g.routes.Proxy {
		all = append(all, helper.Listener{Service: serviceProxy, Address: proxyAddr})
	}
	if g.provider != nil {
		all = append(all, helper.Listener{Service: serviceProvider, Address: providerAddr})
	}
	if g.agent != "" {
		all = append(all, helper.Listener{Service: serviceAgent, Address: agentSocket})
	}
	if g.routes.Resolves() {
		all = append(all, helper.Listener{Service: serviceDNS, Address: "udp:" + dnsAddr})
	}
	return append(all, g.names.listeners()...)
}

// Env is a box's environment, as NAME=value. Its methods point the programs in
// the box at the gateway.
type Env []string

// Get returns the value that the box would see.
func (e Env) Get(name string) string {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *Env) unset(name string) {
	*e = slices.DeleteFunc(slices.Clone(*e), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
}

func (e *Env) set(name, value string) {
	e.unset(name)
	*e = append(*e, name+"="+value)
}

// UseAgent points ssh at the forwarded agent.
func (e *Env) UseAgent() { e.set("SSH_AUTH_SOCK", agentSocket) }

// Disconnect adapts the environment to a box with no route, in the named mode.
func (e *Env) Disconnect(a agent.Agent, mode string) {
	// The company's proxy is out of reach, and its address may hold a password.
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy"} {
		e.unset(name)
		e.unset(strings.ToUpper(name))
	}
	e.unset("PIP_PROXY")
	e.set(contract.EnvNetwork, mode) // The image's ssh configuration reads it.
	e.SetDefaults(a.OfflineEnv)
}

// SetDefaults sets each of the variables that has no value yet.
func (e *Env) SetDefaults(defaults map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		if e.Get(name) == "" {
			e.set(name, defaults[name])
		}
	}
}

// HideKey sets variable to the placeholder, and replaces key wherever else it appears.
func (e *Env) HideKey(variable, key string) {
	if key == "" {
		return
	}
	e.set(variable, placeholderKey)
	for i, pair := range *e {
		(*e)[i] = replaceSecret(pair, key, placeholderKey)
	}
}

// HideSecret does the same for a secret. The key of p is left to HideKey, since the agent needs that placeholder.
func (e *Env) HideSecret(name, value string, p provider.Provider) {
	if name == p.KeyVariable {
		e.set(name, value)
		return
	}
	e.set(name, Placeholder(name))
	for i, pair := range *e {
		(*e)[i] = replaceSecret(pair, value, Placeholder(name))
	}
}

// UseProxy sends the box's connections to the gateway, and tells the agent what that means.
func (e *Env) UseProxy(a agent.Agent) error {
	for _, v := range [][2]string{
		{"http_proxy", ProxyURL},
		{"https_proxy", ProxyURL},
		{"no_proxy", "localhost,.localhost,127.0.0.1,::1,0.0.0.0,box"},
	} {
		e.set(v[0], v[1])
		e.set(strings.ToUpper(v[0]), v[1])
	}
	return e.addInstructions(a.Settings, contract.AllowlistNotes)
}

// fromBox rewrites an address so that it reaches the same server from inside the box.
func fromBox(u url.URL, t target) string {
	if onLoopback(t) {
		u.Host = target{host: contract.HostName, port: t.port}.String()
	}
	return u.String()
}
