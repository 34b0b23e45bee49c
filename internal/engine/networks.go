package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/moby/moby/api/types/network"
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

// UserModeNetwork returns the network mode, if the engine has one, in which a program of Podman's carries
// a container's traffic, and the container has no address that another could reach.
func (c *Client) UserModeNetwork(ctx context.Context) (string, error) {
	if !c.Podman() {
		return "", nil
	}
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

// A Bridge is a network that no container on another network can reach.
type Bridge struct {
	Name   string
	Labels map[string]string
	// Subnet, if zero, is the engine's choice.
	Subnet netip.Prefix
	// Options are Docker's.
	Options map[string]string
}

// CreateBridge returns the new network's id.
func (c *Client) CreateBridge(ctx context.Context, b Bridge) (string, error) {
	if c.Podman() {
		return c.createPodmanBridge(ctx, b)
	}
	opts := client.NetworkCreateOptions{Driver: "bridge", Labels: b.Labels, Options: b.Options}
	if b.Subnet.IsValid() {
		opts.IPAM = &network.IPAM{Config: []network.IPAMConfig{{Subnet: b.Subnet}}}
	}
	created, err := c.NetworkCreate(ctx, b.Name, opts)
	return created.ID, err
}

// createPodmanBridge uses Podman's own API. Its Docker API ignores the option for strict isolation, without
// which the default network is let in, and turns on a name server that need not be installed.
func (c *Client) createPodmanBridge(ctx context.Context, b Bridge) (string, error) {
	request := map[string]any{"name": b.Name, "driver": "bridge", "labels": b.Labels, "options": map[string]string{"isolate": "strict"}}
	if b.Subnet.IsValid() {
		request["subnets"] = []any{map[string]any{"subnet": b.Subnet}}
	}
	body, _ := json.Marshal(request) // Plain data always encodes.
	var created struct{ ID string }
	err := c.call(ctx, http.MethodPost, "/v4.0.0/libpod/networks/create", body, &created)
	return created.ID, err
}
