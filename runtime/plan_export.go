package runtime

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
)

// probePorts are those on which a Pod tries to leave. Beside the relay's, they are the ones that other policies tend to open.
var probePorts = []uint16{contract.RelayPort, 53, 80, 443}

// export adds the gateway's files to contents.
func (p *planner) export(n networkPlan, confinement plan.Confinement, contents map[string][]byte) (e plan.Export) {
	if !p.req.Kind.Exported() {
		return e
	}
	e.Referenced, e.IdleMemory = p.referenced(n), int64(p.facts.Image.Agent.IdleMemory)*units.MiB
	if p.req.Kind == plan.Pod {
		e.Changing = append([]string{nodeUsesProxy}, p.spec.unasked...)
	}
	if p.hasSecretRegistries() {
		e.SecretSources = len(n.Sources) > 0
		for _, name := range slices.Sorted(maps.Keys(p.facts.Registries.Env)) {
			if n.env.Get(name) != "" && !slices.Contains(e.Referenced, name) {
				e.Referenced = append(e.Referenced, name)
			}
		}
	}
	if p.req.Clone != "" && len(p.req.Command) == 0 {
		e.Ready = helper.IsIdle()
	}
	if p.req.Kind == plan.Pod && n.Closed() && !p.req.UnenforcedPolicy {
		e.Probes = slices.DeleteFunc(slices.Clone(probePorts), func(probe uint16) bool {
			return slices.ContainsFunc(n.ports.ofGateway, func(port plan.Port) bool { return port.Box == probe })
		})
	}
	if n.NeedsGateway() || len(e.Probes) > 0 {
		e.Gateway = p.gatewayContainer(n, e, confinement, contents)
	}
	return e
}

// referenced leaves out the variables that hold a placeholder, and those that describe this machine.
func (p *planner) referenced(n networkPlan) []string {
	row, _ := n.Provider.Row() // The network was planned with it.
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.spec.Env)), func(name string) bool {
		_, secret := p.spec.Network.Secrets[name]
		return secret || name == row.KeyVariable || slices.Contains(p.spec.unasked, name)
	})
}

func (p *planner) gatewayContainer(n networkPlan, e plan.Export, box plan.Confinement, contents map[string][]byte) *plan.Container {
	c := &plan.Container{
		Hostname: plan.GatewayPart, User: plan.ImageUser,
		Entrypoint: []string{contract.GatewayProgram, contract.GatewayVerb}, Ports: n.ports.ofGateway, LowPorts: true,
	}
	// It runs nothing of the box's, and so needs no stronger runtime.
	c.Confinement, _ = plan.Confine(plan.Limits{Memory: plan.HelperMemory}, "", p.facts.Engine)
	c.Confinement.Sharing = box.Sharing
	settings := plan.GatewaySettings{Version: plan.Version, Network: n.Network, Probes: e.Probes, SecretSources: e.SecretSources}
	if e.SecretSources {
		settings.Network.Sources = nil
	}
	if p.req.Kind == plan.Pod {
		settings.Relay = fmt.Sprint(plan.RelayService(p.req.WorkspaceID), ":", contract.RelayPort)
	} else {
		settings.Relay, settings.Host, c.Hosts = fmt.Sprint(plan.BoxPart, ":", contract.RelayPort), contract.HostName, p.hostAddress()
		settings.SameNetwork, c.Entrypoint = true, append(c.Entrypoint, "--"+contract.GatewayHasKeeper)
		c.Tmpfs = map[string]string{contract.GatewayKeys: "rw,nosuid,nodev,size=8m,mode=1777"}
		if p.facts.Engine.Podman() {
			// Its own tmpfs at /run leaves this folder another mode. The option makes it the user's.
			c.Tmpfs[contract.GatewayKeys] += ",U"
		}
	}
	add := func(name string, content []byte) {
		c.Files, contents[name] = append(c.Files, plan.File{Name: name, Target: path.Join(contract.GatewayConfig, name), Changes: true}), content
	}
	encoded, _ := json.Marshal(settings) // Plain data always encodes.
	add(contract.GatewaySettings, encoded)
	if len(p.spec.Certificates) > 0 {
		add(contract.GatewayCertificates, p.spec.Certificates)
	}
	return c
}

// onGateway has a gateway in a container of its own listen for the ports, which that container then publishes.
func (p *planner) onGateway(relayed []gateway.Port) (moved []gateway.Port, published []plan.Port) {
	for i, port := range relayed {
		host := netip.MustParseAddrPort(port.Host)
		listen := host
		switch {
		case p.req.Kind == plan.Editor:
			listen = netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(firstEntryPort+i))
		case host.Addr().IsLoopback(): // 'kubectl port-forward' reaches it.
		case host.Addr().Is4():
			listen = netip.AddrPortFrom(netip.IPv4Unspecified(), host.Port())
		default:
			listen = netip.AddrPortFrom(netip.IPv6Unspecified(), host.Port())
		}
		moved = append(moved, gateway.Port{Host: listen.String(), Box: port.Box})
		published = append(published, plan.Port{Host: host, Box: listen.Port()})
	}
	return moved, published
}
