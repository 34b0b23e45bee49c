package runtime

import (
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// networkPlan is the gateway's part of a plan, with what follows from it for the container.
type networkPlan struct {
	plan.Network
	// name, hosts and resolver are the container's Network, Hosts and Resolver.
	name, resolver string
	hosts          []string
	ports          portPlan
	// env is the user's environment, as the box's network changes it.
	env gateway.Env
	// ownEnv has boxbuild's own variables.
	ownEnv      []string
	credentials gateway.Credentials
}

// network plans each mode by itself.
func (p *planner) network() (n networkPlan, err error) {
	spec, agent := p.spec.Network, p.facts.Image.Agent
	row, err := spec.provider().For(agent)
	if err != nil {
		return n, err
	}
	n.Network = plan.Network{Mode: string(spec.mode()), SSHAgent: spec.SSHAgent}
	n.Allow, n.MaxTokens = spec.Allow, spec.MaxTokens
	n.Provider = plan.Provider{Name: row.Name, URL: spec.ProviderURL, Header: spec.ProviderHeader}
	n.env, n.credentials.Values = p.envWithKey(row), map[string]string{}
	if n.ports, err = p.ports(); err != nil {
		return n, err
	}
	n.Ports = n.ports.relayed

	if err := p.keepSecrets(&n, row); err != nil {
		return n, fault.Invalid("%w", err)
	}

	switch {
	case spec.Mode == NetworkNone:
		err = p.noNetwork(&n, row)
	case spec.mode() == NetworkAllowlist:
		err = p.allowlistNetwork(&n, row)
	default:
		err = p.openNetwork(&n, row)
	}
	if err == nil {
		p.useRegistries(&n)
		p.connectGit(&n)
		err = p.leadToGateway(&n)
	}
	if err != nil {
		return n, fault.Invalid("%w", err)
	}
	return n, nil
}

func (p *planner) noNetwork(n *networkPlan, row provider.Provider) error {
	n.name, n.hosts = plan.NoNetwork, []string{plan.OwnAddress}
	if p.req.Kind == plan.Pod {
		// A lookup then fails at once. The cluster's name server would let it time out.
		n.resolver = gateway.Resolver
	}
	n.env.Disconnect(p.facts.Image.Agent, n.Mode)
	p.hideKey(n, row)
	return p.confineAgent(n, row)
}

const nodeUsesProxy = "NODE_USE_ENV_PROXY"

func (p *planner) allowlistNetwork(n *networkPlan, row provider.Provider) error {
	n.name, n.hosts = plan.NoNetwork, []string{plan.OwnAddress}
	n.Proxy, n.resolver = true, gateway.Resolver
	n.env.Disconnect(p.facts.Image.Agent, n.Mode)
	if err := p.connectAgent(n, row); err != nil {
		return err
	}
	if err := n.env.UseProxy(p.facts.Image.Agent); err != nil {
		return err
	}
	// Node's fetch needs the proxy only to reach a bare address, and prints a warning when it has one.
	if gateway.HasAddresses(n.Allow) {
		n.env.SetDefaults(map[string]string{nodeUsesProxy: "1"})
	}
	p.warnOfRealKeys(n.env, row)
	return nil
}

func (p *planner) openNetwork(n *networkPlan, row provider.Provider) error {
	n.name, n.hosts = p.facts.Network, p.hostAddress()
	return p.connectAgent(n, row)
}

// hostAddress returns the line of /etc/hosts for contract.HostName.
func (p *planner) hostAddress() []string {
	// Podman adds the name by itself, and refuses this entry on a host that is offline.
	if p.facts.Engine.Podman() || p.req.Kind == plan.Pod {
		return nil
	}
	return []string{contract.HostName + ":host-gateway"}
}

// leadToGateway tells the container of all that the gateway has come to serve.
func (p *planner) leadToGateway(n *networkPlan) (err error) {
	if n.SSHAgent {
		n.env.UseAgent()
	}
	if n.Open = n.Mode == plan.Open; n.Open {
		if n.Hosts, err = n.FixedHosts(); err != nil {
			return err
		}
		// Of two lines for one name, a client may take either.
		n.hosts = slices.DeleteFunc(n.hosts, func(line string) bool {
			name, _, _ := strings.Cut(line, ":")
			return slices.ContainsFunc(n.Hosts, func(ours string) bool { return strings.HasPrefix(ours, name+":") })
		})
		n.hosts = append(n.hosts, n.Hosts...)
	}
	if n.Inspects() {
		n.ownEnv = append(n.ownEnv, contract.EnvGateway+"=1")
	}
	return nil
}
