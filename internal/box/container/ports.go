package container

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/network"

	"boxbuild/internal/box/contract"
)

const (
	// The forwarder's ports are ones that development servers do not use, above
	// the gateway's and below the range that the kernel hands out.
	firstEntryPort = 31300
	// maxForwarded leaves the forwarder half of 1024 descriptors for connections.
	maxForwarded = 512
)

// publishPorts publishes the spec's ports, through the image's forwarder if it
// has one. The gateway's ports need none, since its relay reaches loopback itself.
func (e *Engine) publishPorts(ctx context.Context, b *Blueprint) error {
	ports := b.Spec.Ports
	if len(ports) > 0 && !b.relaysPorts() {
		image, err := e.inspectImage(ctx, b.Spec.Image)
		if err != nil {
			return err
		}
		if image.forwardsPorts {
			var routes []string
			ports, routes = throughForwarder(ports)
			b.Config.Env = append(b.Config.Env, contract.EnvForwardPorts+"="+strings.Join(routes, " "))
		}
	}
	b.publish(ports)
	return nil
}

// relaysPorts reports whether the gateway publishes the ports. A remote engine would
// publish them on its own machine.
func (b *Blueprint) relaysPorts() bool { return b.Spec.Network.Closed() || b.remote }

// throughForwarder points TCP ports at the forwarder in the box, which reaches a
// server on the box's loopback as the engine cannot. Each route is ENTRY=PORT.
func throughForwarder(ports []Port) (moved []Port, routes []string) {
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

// publish binds ports to loopback unless they name an address: a development
// server is not meant for the café's network.
func (b *Blueprint) publish(ports []Port) {
	b.Config.ExposedPorts, b.Host.PortBindings = network.PortSet{}, network.PortMap{}
	for _, p := range ports {
		port, _ := network.PortFrom(p.Box, network.IPProtocol(p.protocol()))
		b.Config.ExposedPorts[port] = struct{}{}
		b.Host.PortBindings[port] = append(b.Host.PortBindings[port],
			network.PortBinding{HostIP: p.address().Addr(), HostPort: strconv.Itoa(int(p.Host))})
	}
}
