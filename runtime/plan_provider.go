package runtime

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

func (n Network) provider() plan.Provider {
	return plan.Provider{Name: n.Provider, URL: n.ProviderURL, Header: n.ProviderHeader}
}

// choosesProvider is false where the agent's own settings and logins are left to choose.
func (n Network) choosesProvider() bool { return n.Provider != "" || n.ProviderURL != "" }

// hidesKey reports whether the gateway is to hold the key.
func (p *planner) hidesKey() bool {
	n := p.spec.Network
	if n.Mode == NetworkNone || p.req.Kind.Exported() {
		return false
	}
	return n.mode() == NetworkAllowlist || n.ProviderHeader != "" || n.MaxTokens > 0
}

// envWithKey returns the user's variables with the provider's key, and warns if that is missing.
func (p *planner) envWithKey(row provider.Provider) gateway.Env {
	n, keys := p.spec.Network, p.spec.hostKeys
	env := map[string]string{}
	maps.Copy(env, p.spec.Env)
	for _, warning := range keys.AddTo(env, row) {
		p.warnf("%s", warning)
	}
	other, leftOut := keys.LeftOut(env)
	_, unsuited := p.facts.Image.Agent.Connection(other)
	switch {
	case n.Mode == NetworkNone || env[row.KeyVariable] != "" || p.req.APIKey != "" && p.hidesKey() || row.KeyOptional:
	case leftOut && n.Provider == "" && unsuited == nil:
		p.warnf("%s is not passed, since the box's provider is %s, whose %s is not set; to use it, pass %s",
			other.KeyVariable, row.Name, row.KeyVariable, fault.Field("Network.Provider").Is(other.Name))
	case n.Provider != "" || row.Name != provider.Default.Name: // The stock box is ready with no key.
		p.warnf("%s is not set, in the environment or ./.env; without it the provider %s serves only %s", row.KeyVariable, row.Name, row.Keyless)
	}
	return plan.Environ(env)
}

// connectAgent points the agent at its provider, through the gateway or directly.
func (p *planner) connectAgent(n *networkPlan, row provider.Provider) error {
	spec, agent := p.spec.Network, p.facts.Image.Agent
	usual, err := provider.Find(agent.Provider)
	if err != nil {
		return err
	}
	// On Linux the engine's route to the host does not lead to its loopback.
	n.RelaysProvider = p.hidesKey() || gateway.OnLoopback(row.URL)
	if p.hidesKey() {
		key := n.env.Get(row.KeyVariable)
		n.env.HideKey(row.KeyVariable, key)
		n.env.HideKey(row.KeyVariable, p.req.APIKey)
		if key = cmp.Or(p.req.APIKey, key); key != "" {
			n.HasKey, n.credentials.Values[row.KeyVariable] = true, key
		}
	}
	usersAddress := ""
	if spec.ProviderURL == "" {
		usersAddress = n.env.SetsProvider(agent, row)
	}
	// An agent with one provider finds it by itself. In one with many, a harness could give it another address.
	findsIt := !n.RelaysProvider && row.Name == usual.Name && spec.ProviderURL == "" && (spec.Provider == "" || agent.Confinement.Setting == "")
	switch {
	case usersAddress != "" && n.RelaysProvider:
		return fault.Errorf("%s gives %s's provider an address, which the gateway does not follow: pass that address as %s",
			usersAddress, agent.Name, fault.Field("Network.ProviderURL"))
	case usersAddress == "" && !findsIt:
		if err := n.env.UseProvider(agent, row, n.RelaysProvider); err != nil {
			return err
		}
	}
	return p.confineAgent(n, row)
}

// confineAgent keeps the agent from every provider but the one that the user chose.
func (p *planner) confineAgent(n *networkPlan, row provider.Provider) error {
	if !p.spec.Network.choosesProvider() {
		return nil
	}
	return n.env.Confine(p.facts.Image.Agent, row, n.Mode != plan.None)
}

// warnOfRealKeys names the real keys in a box that the user expects to hold none.
func (p *planner) warnOfRealKeys(env gateway.Env, row provider.Provider) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(p.spec.Env)) {
		if plan.IsKeyName(name) && p.spec.Env[name] != "" && env.Get(name) == p.spec.Env[name] {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		p.warnf("the box can read the real %s: the gateway keeps only %s outside, the key of the provider that %s chooses",
			strings.Join(names, ", "), row.KeyVariable, fault.Field("Network.Provider"))
	}
}
