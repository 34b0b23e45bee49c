package gateway

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
)

// placeholderKey is what the box holds in place of the key.
const placeholderKey = "boxbuild-placeholder-the-gateway-holds-the-key"

// The services that the relay can ask for.
const (
	serviceProxy = iota + 1
	serviceProvider
	serviceAgent
)

// The relay's addresses in the box. The ports are ones that development servers do not
// use, below the kernel's ephemeral range.
const (
	proxyAddr    = "127.0.0.1:31280"
	providerAddr = "127.0.0.1:31281"
	agentSocket  = "/tmp/.boxbuild-ssh-agent"
)

// Listeners are where the relay that Serve expects has to listen.
func (g *Gateway) Listeners() (all []helper.Listener) {
	if g.proxying {
		all = append(all, helper.Listener{Service: serviceProxy, Address: proxyAddr})
	}
	if g.provider != nil {
		all = append(all, helper.Listener{Service: serviceProvider, Address: providerAddr})
	}
	if g.agent != "" {
		all = append(all, helper.Listener{Service: serviceAgent, Address: agentSocket})
	}
	for i, f := range g.forwards {
		all = append(all, helper.Listener{Service: serviceTCP + i, Address: f.listen.String()})
	}
	return all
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
	e.MarkClosed(a, mode)
}

// MarkClosed tells the image and the agent that the box's network is closed, in the named mode.
func (e *Env) MarkClosed(a agent.Agent, mode string) {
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

// UseProxy sends the box's connections to the gateway, and tells the agent what that means.
func (e *Env) UseProxy(a agent.Agent, indexes []string) error {
	for _, address := range indexes {
		e.rewriteIndex(address)
	}
	for _, v := range [][2]string{
		{"http_proxy", "http://" + proxyAddr},
		{"https_proxy", "http://" + proxyAddr},
		{"no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"},
	} {
		e.set(v[0], v[1])
		e.set(strings.ToUpper(v[0]), v[1])
	}
	e.set("NODE_USE_ENV_PROXY", "1") // Node's fetch ignores the others without it.
	return e.addInstructions(a.Settings, contract.AllowlistNotes)
}

// rewriteIndex rewrites the address of an index on the host's loopback, which pip and
// uv would otherwise look for in the box.
func (e *Env) rewriteIndex(address string) {
	u, t, err := parseURL("", address)
	if err != nil || !onLoopback(t) {
		return
	}
	for _, name := range []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"} {
		values := strings.Fields(e.Get(name))
		if i := slices.Index(values, address); i >= 0 {
			values[i] = fromBox(*u, t)
			e.set(name, strings.Join(values, " "))
			if strings.HasPrefix(name, "PIP_") {
				// pip trusts plain HTTP on loopback, and this is the same server.
				e.set("PIP_TRUSTED_HOST", strings.TrimSpace(e.Get("PIP_TRUSTED_HOST")+" "+hostAlias))
			}
		}
	}
}

func onLoopback(t target) bool { return t.isHostLoopback() || slices.Contains(loopbacks, t.addr) }

// fromBox rewrites an address so that it reaches the same server from inside the box.
func fromBox(u url.URL, t target) string {
	if onLoopback(t) {
		u.Host = target{host: hostAlias, port: t.port}.String()
	}
	return u.String()
}
