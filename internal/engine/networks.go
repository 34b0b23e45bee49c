package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/moby/moby/client"
)

// A Network is one of the engine's networks.
type Network struct {
	ID, Name        string
	Options, Labels map[string]string
	IPAM            struct{ Config []struct{ Subnet string } }
}

// Subnets returns the network's addresses.
func (n Network) Subnets() (subnets []netip.Prefix) {
	for _, config := range n.IPAM.Config {
		if subnet, err := netip.ParsePrefix(config.Subnet); err == nil {
			subnets = append(subnets, subnet)
		}
	}
	return subnets
}

// Networks lists them all. The library's call fails on a network whose IPv6 gateway has
// a prefix length, which is how older versions of Docker store it.
func (c *Client) Networks(ctx context.Context) (all []Network, err error) {
	if err := c.getJSON(ctx, fmt.Sprintf("/v%s/networks", c.ClientVersion()), &all); err != nil {
		// Repeating the call through the library gives the error its usual type and text.
		_, usual := c.NetworkList(ctx, client.NetworkListOptions{})
		return nil, cmp.Or(usual, err)
	}
	return all, nil
}

// UserModeNetwork returns the network mode, if Podman has one, in which a program of Podman's carries
// a container's traffic, and the container has no address that another could reach.
func (c *Client) UserModeNetwork(ctx context.Context) (string, error) {
	host, err := c.askPodman(ctx)
	switch {
	case err != nil:
		return "", err
	case host.Security.Rootless:
		return cmp.Or(host.RootlessNetworkCmd, "slirp4netns"), nil
	case host.Slirp4netns.Executable != "":
		// Root cannot use its successor, pasta.
		return "slirp4netns", nil
	}
	return "", nil
}
