package runtime

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

const (
	// The forwarder's ports are ones that development servers do not use, above
	// the gateway's and below the range that the kernel hands out.
	firstEntryPort = 31300
	// maxForwarded leaves the forwarder half of 1024 descriptors for connections.
	maxForwarded = 512
)

// portPlan says who publishes the spec's ports: the engine, or the gateway.
type portPlan struct {
	direct  []plan.Port
	relayed []gateway.Port
	// ofGateway are published by an exported gateway's container, for relayed.
	ofGateway []plan.Port
	// env starts the forwarder in the box.
	env []string
}

// planPorts binds ports to loopback unless they name an address: a development
// server is not meant for the café's network.
func planPorts(ports []Port) (planned []plan.Port) {
	for _, p := range ports {
		address := netip.AddrPortFrom(cmp.Or(p.HostIP, netip.AddrFrom4([4]byte{127, 0, 0, 1})), p.Host)
		planned = append(planned, plan.Port{Host: address, Box: p.Box, UDP: p.UDP})
	}
	return planned
}

func (p *planner) ports() (portPlan, error) {
	ports := planPorts(p.spec.Ports)
	for _, port := range ports {
		if p.req.Kind == plan.Sandbox && !port.UDP && port.Box == p.facts.Image.Agent.AttachPort {
			return portPlan{}, fault.Invalid("%s would let anyone who reaches it run commands, since %s serves that port in a sandbox with no password: use another port in the box",
				fault.Field("Spec.Ports").Is(port.Box), p.facts.Image.Agent.Name)
		}
	}
	switch {
	case len(ports) == 0 || p.req.Kind == plan.Pod && !p.spec.Network.Closed():
		return portPlan{direct: ports}, nil
	case p.spec.Network.Closed() && p.req.Kind.Exported():
		relayed, err := p.throughGateway(ports)
		moved, published := p.onGateway(relayed)
		return portPlan{relayed: moved, ofGateway: published}, err
	case p.spec.Network.Closed() || p.facts.Remote:
		// A remote engine would publish them on its own machine.
		relayed, err := p.throughGateway(ports)
		return portPlan{relayed: relayed}, err
	case p.facts.Image.ForwardsPorts:
		moved, routes := throughForwarder(ports)
		return portPlan{direct: moved, env: []string{contract.EnvForwardPorts + "=" + strings.Join(routes, " ")}}, nil
	}
	return portPlan{direct: ports}, nil
}

// throughGateway needs no forwarder, since the relay reaches the box's loopback itself.
func (p *planner) throughGateway(ports []plan.Port) (relayed []gateway.Port, err error) {
	setting, mode := fault.Field("Spec.Ports"), fault.Field("Network.Mode")
	for _, port := range ports {
		udp := setting.Is(fmt.Sprint(port.Box, "/udp"))
		switch {
		case p.spec.Network.Mode == NetworkNone:
			return nil, fault.Invalid("%s cannot work with %s: use %s, which publishes ports", setting, mode.Is(NetworkNone), mode.Is(NetworkAllowlist))
		case port.UDP && p.facts.Remote:
			return nil, fault.Invalid("%s cannot work with a remote engine, from which the gateway carries only TCP: use a local engine", udp)
		case port.UDP:
			return nil, fault.Invalid("%s cannot work with %s, whose gateway carries only TCP: use %s", udp, mode.Is(NetworkAllowlist), mode.Is(NetworkOpen))
		}
		relayed = append(relayed, gateway.Port{Host: port.Host.String(), Box: port.Box})
	}
	return relayed, nil
}

// throughForwarder points TCP ports at the forwarder in the box, which reaches a
// server on the box's loopback as the engine cannot. Each route is ENTRY=PORT.
func throughForwarder(ports []plan.Port) (moved []plan.Port, routes []string) {
	taken := map[uint16]bool{}
	for _, p := range ports {
		taken[p.Box] = true
	}
	var free []uint16
	for entry := uint16(firstEntryPort); entry < firstEntryPort+maxForwarded; entry++ {
		if !taken[entry] {
			free = append(free, entry)
		}
	}
	entries := map[uint16]uint16{}
	for _, p := range ports {
		if !p.UDP && entries[p.Box] == 0 && len(free) > 0 {
			entries[p.Box], free = free[0], free[1:]
			routes = append(routes, fmt.Sprintf("%d=%d", entries[p.Box], p.Box))
		}
		if !p.UDP {
			p.Box = cmp.Or(entries[p.Box], p.Box)
		}
		moved = append(moved, p)
	}
	return moved, routes
}
