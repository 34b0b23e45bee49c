package runtime

import (
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/fetch/web"
)

// useRegistries leads the box's tools to their registries, and has the gateway admit those and
// log in. It comes after all that gives an open box a source or a secret.
func (p *planner) useRegistries(n *networkPlan) {
	found := p.facts.Registries
	for _, warning := range found.Warnings {
		p.warnf("%s", warning)
	}
	p.setHostDefaults(n, found.Env)
	switch n.Mode {
	case plan.Allowlist:
		p.admit(n, p.withSafeLogins(found.Sources))
	case plan.Open:
		p.useRegistriesDirectly(n)
	}
}

// useRegistriesDirectly gives an open box's gateway only what the box cannot do by itself.
func (p *planner) useRegistriesDirectly(n *networkPlan) {
	all, pipProxy := p.withSafeLogins(p.facts.Registries.Sources), p.facts.Registries.PipProxy
	p.admit(n, slices.DeleteFunc(slices.Clone(all), func(s toolchain.Source) bool { return !sourceNeedsGateway(s) }))

	proxies := p.spec.company.Proxies()
	// A request to a proxy bypasses /etc/hosts, which leads the hosts of sources and secrets to the gateway.
	served := len(n.Sources)+len(n.Secrets) > 0
	n.Proxy = n.Proxy || served && (len(proxies) > 0 || pipProxy != "") ||
		slices.ContainsFunc(append(proxies, pipProxy), proxyNeedsGateway) || slices.ContainsFunc(n.Sources, hasNoName)
	if !n.Proxy {
		p.setHostDefaults(n, p.spec.company.ProxyEnv(""))
		if pipProxy != "" {
			p.setHostDefaults(n, map[string]string{"PIP_PROXY": pipProxy})
		}
		return
	}
	p.setHostDefaults(n, p.spec.company.ProxyEnv(gateway.ProxyURL))
	if pipProxy != "" {
		// The gateway uses pip's proxy for Python's sources.
		p.admit(n, slices.DeleteFunc(all, func(s toolchain.Source) bool { return s.Kind != gateway.SourcePython }))
	}
}

func sourceNeedsGateway(s toolchain.Source) bool { return s.Logins != nil || gateway.OnLoopback(s.URL) }

func proxyNeedsGateway(address string) bool {
	return strings.Contains(address, "@") || hostenv.OnLoopback(address)
}

// hasNoName is true of an address that /etc/hosts cannot lead anywhere. One on loopback is served in place.
func hasNoName(s gateway.Source) bool {
	u, err := web.Parse(s.URL)
	return err == nil && net.ParseIP(u.Hostname()) != nil && !gateway.OnLoopback(s.URL)
}

func (p *planner) admit(n *networkPlan, sources []toolchain.Source) {
	for _, s := range sources {
		if !slices.Contains(n.Sources, s.Source) {
			n.Sources, n.credentials.Logins = append(n.Sources, s.Source), append(n.credentials.Logins, s.Logins...)
		}
	}
}

// withSafeLogins leaves out the logins that would cross a network in the clear, and warns of them.
func (p *planner) withSafeLogins(sources []toolchain.Source) []toolchain.Source {
	sources = slices.Clone(sources)
	var servers []string
	for i, s := range sources {
		u, err := web.Parse(s.URL)
		if err != nil || u.Scheme != "http" || gateway.OnLoopback(s.URL) {
			continue
		}
		sources[i].Logins = nil
		for _, login := range s.Logins {
			if login.Authorization != "" {
				servers = append(servers, "http://"+u.Host)
			}
			// The server has no other address than this.
			if login.Real != "" {
				sources[i].Logins = append(sources[i].Logins, web.Credential{Prefix: login.Prefix, Real: login.Real})
			}
		}
	}
	if slices.Sort(servers); len(servers) > 0 {
		p.warnf("the login for %s is not sent, since plain HTTP would show it to the network; use its https address", strings.Join(slices.Compact(servers), ", "))
	}
	return sources
}

// setHostDefaults sets the variables that neither the user nor the project's image sets.
func (p *planner) setHostDefaults(n *networkPlan, env map[string]string) {
	env = maps.Clone(env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		_, given := p.spec.Env[name]
		return given || gateway.Env(p.facts.Image.Env).Get(name) != ""
	})
	n.env.SetDefaults(env)
}

// hasSecretRegistries reports whether the registries' addresses and the tools' settings stay out of a Pod's manifests.
func (p *planner) hasSecretRegistries() bool {
	return p.req.Kind == plan.Pod && p.facts.Registries.MayHoldToken()
}

// registryFiles calls add for each file of the tools' settings.
func (p *planner) registryFiles(add func(plan.File, []byte)) {
	files := p.facts.Registries.Files
	for _, name := range slices.Sorted(maps.Keys(files)) {
		add(plan.File{Name: name, Target: path.Join(contract.RegistrySettings, name), Secret: p.hasSecretRegistries()}, files[name])
	}
}
