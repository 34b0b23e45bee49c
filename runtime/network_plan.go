package runtime

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"boxbuild/internal/gateway"
	"boxbuild/internal/sources"
)

// networkLabel holds a container's networkPlan.
const networkLabel = "boxbuild.network"

const networkPlanVersion = 1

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
}

// applyNetwork rewrites the finished configuration of a container on an open
// network into one for n, which is valid.
func applyNetwork(n Network, gw Gateway, config *container.Config, host *container.HostConfig) (*egress, error) {
	e := &egress{settings: gw, plan: networkPlan{
		Version: networkPlanVersion, Mode: cmp.Or(n.Mode, NetworkOpen),
		Allow: n.Allow, Provider: n.ProviderURL, SSHAgent: n.SSHAgent,
	}}
	env := gateway.Env(config.Env)
	var err error
	if n.closed() {
		if e.plan.Ports, err = relayedPorts(n.Mode, host.PortBindings); err != nil {
			return nil, err
		}
		host.NetworkMode, host.PortBindings, config.ExposedPorts = "none", nil, nil
		// Docker leaves this name out when there is no network, and programs that
		// look up their own machine then fail.
		host.ExtraHosts = []string{config.Hostname + ":127.0.0.1"}
		env.Disconnect(string(n.Mode))
	}
	switch {
	case n.Mode == NetworkAllowlist:
		err = e.planAllowlist(n, &env)
	case n.ProviderURL != "" && !n.closed():
		err = env.UseProvider(n.ProviderURL)
	}
	if err != nil {
		return nil, invalidf("%w", err)
	}
	if n.SSHAgent {
		env.UseAgent()
	}
	label, err := json.Marshal(e.plan)
	if err != nil {
		return nil, err
	}
	// Always set, or the container would inherit an image's label of this name.
	config.Env, config.Labels[networkLabel] = env, string(label)
	return e, nil
}

func (e *egress) planAllowlist(n Network, env *gateway.Env) (err error) {
	if n.ProviderURL == "" && env.SetsProvider() {
		return errors.New("OPENCODE_CONFIG_CONTENT gives opencode's provider a baseURL, which the gateway does not follow: pass that address as --provider-url")
	}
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
	boxKey := env.Get(gateway.KeyVariable)
	env.HideKey(boxKey)
	env.HideKey(e.settings.APIKey)
	e.settings.APIKey = cmp.Or(e.settings.APIKey, boxKey)
	e.plan.Key = e.settings.APIKey != ""
	return env.UseProxy(n.ProviderURL, e.indexes)
}

func relayedPorts(mode NetworkMode, bindings network.PortMap) (ports []gateway.Port, err error) {
	for port, addresses := range bindings {
		if mode == NetworkNone {
			return nil, invalidf("-p cannot work with --network none: use --network allowlist, which publishes ports")
		}
		if port.Proto() != network.TCP {
			return nil, invalidf("-p %s cannot work with --network allowlist, whose gateway carries only TCP: use --network open", port)
		}
		for _, a := range addresses {
			ports = append(ports, gateway.Port{Host: net.JoinHostPort(a.HostIP.String(), a.HostPort), Box: port.Num()})
		}
	}
	slices.SortFunc(ports, func(a, b gateway.Port) int { return strings.Compare(a.Host, b.Host) })
	return ports, nil
}

// resumeEgress rebuilds the egress of an existing container from its labels.
func resumeEgress(labels map[string]string, gw Gateway) (*egress, error) {
	e := &egress{settings: gw}
	if label, planned := labels[networkLabel]; !planned {
		return e, nil
	} else if json.Unmarshal([]byte(label), &e.plan) != nil || e.plan.Version != networkPlanVersion {
		return nil, fmt.Errorf("the box's label %s is not in version %d of its format: use the boxbuild that made the box", networkLabel, networkPlanVersion)
	}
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
