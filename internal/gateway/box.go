package gateway

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// KeyVariable holds the provider's API key.
const KeyVariable = "OPENCODE_API_KEY"

// placeholderKey is what the box holds in place of the key.
const placeholderKey = "boxbuild-placeholder-the-gateway-holds-the-key"

// The services that the relay can ask for.
const (
	serviceProxy = iota + 1
	serviceProvider
	serviceAgent
)

// Where things are in the box. The ports are ones that development servers do
// not use, below the range that the kernel hands out.
const (
	relayProgram = "/usr/local/libexec/boxbuild/relay"
	proxyAddr    = "127.0.0.1:31280"
	providerAddr = "127.0.0.1:31281"
	agentSocket  = "/tmp/.boxbuild-ssh-agent"
	readyPipe    = "/tmp/.boxbuild-ready" // await-relay has this path too.
	// allowlistNotes tells the agent what a 403 from the proxy means, since curl
	// and git show only the number.
	allowlistNotes = "/usr/share/boxbuild/allowlist.md"
)

// RelayCommand starts, in the box, the relay that Serve expects.
func (g *Gateway) RelayCommand() []string {
	command := []string{relayProgram, readyPipe}
	if g.provider != nil {
		command = append(command, fmt.Sprint(serviceProxy, "=", proxyAddr), fmt.Sprint(serviceProvider, "=", providerAddr))
	}
	if g.agent != "" {
		command = append(command, fmt.Sprint(serviceAgent, "=", agentSocket))
	}
	return command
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

// AwaitRelay makes the entrypoint hold the command until the relay listens.
func (e *Env) AwaitRelay() { e.set("BOXBUILD_AWAIT_RELAY", "1") }

// UseAgent points ssh at the forwarded agent.
func (e *Env) UseAgent() { e.set("SSH_AUTH_SOCK", agentSocket) }

// Disconnect suits the environment to a box with no route, in the named mode.
func (e *Env) Disconnect(mode string) {
	// The company's proxy is out of reach, and its address may hold a password.
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy"} {
		e.unset(name)
		e.unset(strings.ToUpper(name))
	}
	e.set("BOXBUILD_NETWORK", mode) // The image's ssh configuration reads it.
	// opencode has a list of models built in.
	if e.Get("OPENCODE_DISABLE_MODELS_FETCH") == "" {
		e.set("OPENCODE_DISABLE_MODELS_FETCH", "1")
	}
}

// HideKey puts the placeholder wherever key stands.
func (e *Env) HideKey(key string) {
	if key == "" {
		return
	}
	e.set(KeyVariable, placeholderKey)
	for i, pair := range *e {
		(*e)[i] = replaceSecret(pair, key, placeholderKey)
	}
}

// UseProxy sends the box's connections, and opencode's provider, to the gateway.
func (e *Env) UseProxy(provider string, indexes []string) error {
	base, _, err := parseProvider(provider)
	if err != nil {
		return err
	}
	for _, address := range indexes {
		e.reachIndex(address)
	}
	for _, v := range [][2]string{
		{"http_proxy", "http://" + proxyAddr},
		{"https_proxy", "http://" + proxyAddr},
		{"no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"},
	} {
		e.set(v[0], v[1])
		e.set(strings.ToUpper(v[0]), v[1])
	}
	goURL := ""
	if goBase(base) != nil {
		goURL = "http://" + providerAddr + goPrefix
	}
	return e.configureOpencode("http://"+providerAddr, goURL, allowlistNotes)
}

// UseProvider points opencode straight at a provider, for a box with a network.
func (e *Env) UseProvider(address string) error {
	u, t, err := parseProvider(address)
	if err != nil {
		return err
	}
	goURL := ""
	if other := goBase(u); other != nil {
		goURL = fromBox(*other, t)
	}
	return e.configureOpencode(fromBox(*u, t), goURL, "")
}

// reachIndex renames an index on the host's loopback, which pip would look for
// in the box.
func (e *Env) reachIndex(address string) {
	u, t, err := parseURL("", address)
	if err != nil || !onLoopback(t) {
		return
	}
	for _, name := range []string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"} {
		values := strings.Fields(e.Get(name))
		if i := slices.Index(values, address); i >= 0 {
			values[i] = fromBox(*u, t)
			e.set(name, strings.Join(values, " "))
			// pip trusts plain HTTP on loopback, and this is the same server.
			e.set("PIP_TRUSTED_HOST", strings.TrimSpace(e.Get("PIP_TRUSTED_HOST")+" "+hostAlias))
		}
	}
}

func onLoopback(t target) bool { return t.isHostLoopback() || slices.Contains(loopbacks, t.addr) }

// fromBox spells an address of the host's as the box must.
func fromBox(u url.URL, t target) string {
	if onLoopback(t) {
		u.Host = target{host: hostAlias, port: t.port}.String()
	}
	return u.String()
}
