package container

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/network"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/sources"
)

// networkLabel holds a container's networkPlan.
const networkLabel = "boxbuild.network"

// Version 2 is for the plans that an older boxbuild would serve wrongly, as by
// sending one provider's key to another.
const networkPlanVersion = 2

// networkPlan is all that a later process needs to serve a box. It is kept in a
// label, which the box cannot change, and holds no secret.
type networkPlan struct {
	Version  int            `json:"v"`
	Mode     NetworkMode    `json:"mode"`
	Allow    []string       `json:"allow,omitempty"`
	Provider string         `json:"provider,omitempty"`
	Indexes  []string       `json:"indexes,omitempty"`
	Ports    []gateway.Port `json:"ports,omitempty"`
	SSHAgent bool           `json:"sshAgent,omitempty"`
	// Key says that the box was given a key. One that was not must not spend the
	// key of whichever process serves it.
	Key bool `json:"key,omitempty"`
	providerPlan
}

// providerPlan is what version 2 added.
type providerPlan struct {
	// ProviderName is empty for the default provider.
	ProviderName   string `json:"providerName,omitempty"`
	ProviderHeader string `json:"providerHeader,omitempty"`
	// ProviderRelayed says that an open box reaches its provider through the gateway.
	ProviderRelayed bool  `json:"providerRelayed,omitempty"`
	MaxTokens       int64 `json:"maxTokens,omitempty"`
	// TCP says that the box's /etc/hosts has the gateway's TCPHosts.
	TCP bool `json:"tcp,omitempty"`
}

// applyNetwork rewrites the finished configuration of a container on an open
// network into one for its spec's, which is valid.
func (b *Blueprint) applyNetwork(gw Gateway) (*egress, error) {
	n, config, host := b.Spec.Network, b.Config, b.Host
	p, err := b.chooseProvider(gw)
	if err != nil {
		return nil, err
	}
	e := &egress{settings: gw, plan: networkPlan{
		Version: 1, Mode: cmp.Or(n.Mode, NetworkOpen),
		Allow: n.Allow, Provider: n.ProviderURL, SSHAgent: n.SSHAgent,
		providerPlan: providerPlan{ProviderHeader: n.ProviderHeader, MaxTokens: n.MaxTokens},
	}}
	env := gateway.Env(config.Env)
	if b.relaysPorts() {
		if e.plan.Ports, err = b.relayedPorts(); err != nil {
			return nil, err
		}
		host.PortBindings, config.ExposedPorts = nil, nil
	}
	if n.Closed() {
		host.NetworkMode = "none"
		// Docker leaves this name out when there is no network, and programs that
		// look up their own machine then fail.
		hosts := gateway.TCPHosts(n.Allow)
		host.ExtraHosts, e.plan.TCP = append([]string{config.Hostname + ":127.0.0.1"}, hosts...), len(hosts) > 0
		env.Disconnect(b.Agent, string(n.Mode))
	}
	if n.Mode != NetworkNone {
		err = e.planProvider(n, b.Agent, p, &env)
	}
	if err == nil && n.choosesProvider() {
		err = env.Confine(b.Agent, p, n.Mode != NetworkNone)
		if !n.Closed() {
			env.SetDefaults(b.Agent.Confinement.OpenEnv)
		}
	}
	if err == nil && n.Mode == NetworkAllowlist {
		err = e.planAllowlist(n, b.Agent, &env)
	}
	if err != nil {
		return nil, fault.Invalid("%w", err)
	}
	if n.SSHAgent {
		env.UseAgent()
	}
	if e.plan.providerPlan != (providerPlan{}) {
		e.plan.Version = networkPlanVersion
	}
	label, err := json.Marshal(e.plan)
	if err != nil {
		return nil, err
	}
	// Always set, or the container would inherit an image's label of this name.
	config.Env, config.Labels[networkLabel] = env, string(label)
	if n.Mode == NetworkAllowlist {
		b.warnOfKeys(p)
	}
	return e, nil
}

func (e *egress) planAllowlist(n Network, a agent.Agent, env *gateway.Env) (err error) {
	if e.indexes = n.PythonIndexes; e.indexes == nil {
		if e.indexes, err = hostIndexes(); err != nil {
			return err
		}
	}
	for _, address := range e.indexes {
		if err := gateway.CheckIndex(address); err != nil {
			return err
		}
		e.plan.Indexes = append(e.plan.Indexes, withoutLogin(address))
	}
	return env.UseProxy(a, e.indexes)
}

func (b *Blueprint) relayedPorts() (ports []gateway.Port, err error) {
	for port, addresses := range b.Host.PortBindings {
		switch udp := port.Proto() != network.TCP; {
		case b.Spec.Network.Mode == NetworkNone:
			return nil, fault.Invalid("Spec.Ports cannot work with Network.Mode=none: use Network.Mode=allowlist, which publishes ports")
		case udp && b.remote:
			return nil, fault.Invalid("Spec.Ports=%s cannot work with a remote engine, from which the gateway carries only TCP: use a local engine", port)
		case udp:
			return nil, fault.Invalid("Spec.Ports=%s cannot work with Network.Mode=allowlist, whose gateway carries only TCP: use Network.Mode=open", port)
		}
		for _, a := range addresses {
			ports = append(ports, gateway.Port{Host: net.JoinHostPort(a.HostIP.String(), a.HostPort), Box: port.Num()})
		}
	}
	slices.SortFunc(ports, func(a, b gateway.Port) int { return strings.Compare(a.Host, b.Host) })
	return ports, nil
}

// planOf reads a container's label. One without it has the zero plan.
func planOf(labels map[string]string) (plan networkPlan, err error) {
	label, planned := labels[networkLabel]
	if planned && (json.Unmarshal([]byte(label), &plan) != nil || plan.Version < 1 || plan.Version > networkPlanVersion) {
		return networkPlan{}, fmt.Errorf("the box's label %s is not in version 1 to %d of its format: use the boxbuild that made the box", networkLabel, networkPlanVersion)
	}
	return plan, nil
}

// resumeEgress rebuilds the egress of an existing container from its labels.
func resumeEgress(labels map[string]string, gw Gateway) (*egress, error) {
	plan, err := planOf(labels)
	if err != nil {
		return nil, err
	}
	e := &egress{settings: gw, plan: plan}
	// The label has no logins. Where this host's pip has one, the gateway uses it.
	known, _ := hostIndexes()
	for _, address := range e.plan.Indexes {
		if i := slices.IndexFunc(known, func(k string) bool { return withoutLogin(k) == address }); i >= 0 {
			address = known[i]
		}
		e.indexes = append(e.indexes, address)
	}
	return e, nil
}

// hostIndexes are the indexes that the host's pip uses, as the box's is told to.
func hostIndexes() ([]string, error) {
	index, err := sources.FindPyPI()
	if err != nil {
		return nil, err
	}
	extra := slices.DeleteFunc(index.Extra, func(address string) bool {
		return gateway.CheckIndex(address) != nil // pip also takes folders.
	})
	return append([]string{index.URL}, extra...), nil
}

func withoutLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
