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

// choosesProvider is false where the agent's own settings and logins are left to choose. With a
// token limit they are not, since the calls to another provider would go uncounted.
func (n Network) choosesProvider() bool {
	return n.Provider != "" || n.ProviderURL != "" || n.MaxTokens > 0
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
	case n.Mode == NetworkNone || env[row.KeyVariable] != "" || p.req.APIKey != "" || p.facts.Personal.Values[row.KeyVariable] != "" || row.KeyOptional:
	case leftOut && n.Provider == "" && unsuited == nil:
		p.warnf("%s is not passed, since the box's provider is %s, whose %s is not set; to use it, pass %s",
			other.KeyVariable, row.Name, row.KeyVariable, fault.Field("Network.Provider").Is(other.Name))
	case n.Provider != "" || row.Name != provider.Default.Name: // The stock box is ready with no key.
		p.warnf("%s is not set, in the environment or ./.env; without it the provider %s serves only %s", row.KeyVariable, row.Name, row.Keyless)
	}
	return plan.Environ(env)
}

// hideKey leaves the box a placeholder for the provider's key, and returns the key.
func (p *planner) hideKey(n *networkPlan, row provider.Provider) string {
	key := n.env.Get(row.KeyVariable)
	n.env.HideKey(row.KeyVariable, key)
	n.env.HideKey(row.KeyVariable, p.req.APIKey)
	return cmp.Or(p.req.APIKey, key)
}

// connectAgent points the agent at its provider, through the gateway or directly.
func (p *planner) connectAgent(n *networkPlan, row provider.Provider) error {
	spec, agent := p.spec.Network, p.facts.Image.Agent
	usual, err := provider.Find(agent.Provider)
	if err != nil {
		return err
	}
	if key := p.hideKey(n, row); key != "" {
		n.HasKey, n.credentials.Values[row.KeyVariable] = true, key
	}
	var setIn, usersAddress string
	if spec.ProviderURL == "" {
		setIn, usersAddress = n.env.SetsProvider(agent, row)
	}
	// On Linux the engine's route to the host does not lead to its loopback.
	n.RelaysProvider = n.HasKey || spec.MaxTokens > 0 || setIn == "" && gateway.OnLoopback(row.URL)
	if n.Mode == plan.Allowlist {
		n.AgentReads = agent.Reads
		if !n.RelaysProvider && spec.ProviderURL == "" {
			n.AgentLogin = agent.Logins[row.Name]
		}
		// With no login's hosts and no address of the user's, the gateway is its only way to the provider.
		n.RelaysProvider = n.RelaysProvider || len(n.AgentLogin) == 0 && setIn == ""
	}
	if err := p.checkTokenLimit(n, row); err != nil {
		return err
	}
	// An agent with one provider finds it by itself. In one with many, a harness could give it another address.
	findsIt := !n.RelaysProvider && row.Name == usual.Name && spec.ProviderURL == "" && (spec.Provider == "" || agent.Confinement.Setting == "")
	switch {
	case setIn != "" && n.RelaysProvider:
		// The box may be able to write where that variable comes from, so the key does not follow it.
		return fault.Errorf("%s gives %s's provider an address, which the gateway does not follow: add %s",
			setIn, agent.Name, fault.Field("Network.ProviderURL").Is(cmp.Or(usersAddress, "ADDRESS")))
	case setIn == "" && !findsIt:
		if err := n.env.UseProvider(agent, row, n.RelaysProvider); err != nil {
			return err
		}
	}
	return p.confineAgent(n, row)
}

// checkTokenLimit refuses a box whose agent is set up to call a model past the gateway.
func (p *planner) checkTokenLimit(n *networkPlan, row provider.Provider) error {
	if n.MaxTokens == 0 {
		return nil
	}
	agent, limit := p.facts.Image.Agent, fault.Field("Network.MaxTokens")
	for _, name := range agent.Bypasses {
		if !slices.Contains([]string{"", "0", "false"}, n.env.Get(name)) {
			return fault.Errorf("%s cannot count the calls that %s makes with %s: drop that and set %s, or drop the limit", limit, agent.Name, name, row.KeyVariable)
		}
	}
	// The default provider has free models.
	if !n.HasKey && len(agent.Logins[row.Name]) > 0 && row.Name != provider.Default.Name && p.spec.Network.ProviderURL == "" {
		return fault.Errorf("%s cannot count the calls of %s's own login: set %s, or drop the limit", limit, agent.Name, row.KeyVariable)
	}
	for _, other := range provider.All {
		name := other.KeyVariable
		if given := p.spec.Env[name]; n.Mode == plan.Open && name != row.KeyVariable && given != "" && n.env.Get(name) == given {
			return fault.Errorf("%s cannot count the calls that an open box makes with %s: do not pass that, or use %s",
				limit, name, fault.Field("Network.Mode").Is(NetworkAllowlist))
		}
	}
	return nil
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
