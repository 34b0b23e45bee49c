package container

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

// This file gives an open box a network of its own, under its container's name. On the
// engine's default network, every other container could reach the box's servers.

const (
	// networkLabel marks such a network. Its value is the range that its subnet was taken from.
	networkLabel = "boxbuild.network.range"
	mtuOption    = "com.docker.network.driver.mtu"
	resolvConf   = "/etc/resolv.conf"
)

// createConnected makes a container and its network. After an error it leaves neither.
func (e *Engine) createConnected(ctx context.Context, r Request) (id string, err error) {
	if e.Client.Podman() {
		// Its bridges will not do. With iptables, it drops the isolation of all whenever the last container leaves an isolated one.
		if r.Container.Network, err = e.Client.UserModeNetwork(ctx); err != nil {
			return "", fault.Engine("ask Podman about its networks", err)
		} else if r.Container.Network == "" {
			return "", fault.Invalid("this Podman cannot keep other containers out of a box's network; install slirp4netns, %s", withoutOwnNetwork())
		}
		return e.createContainer(ctx, r)
	}
	name := r.Name
	r.Container.Network = name
	if id, err = e.createContainer(ctx, r); err == nil {
		// In this order, a killed process leaves no network that no container leads to.
		_, err = e.makeNetwork(ctx, name)
	}
	if err == nil || id == "" {
		return id, err
	}
	err = errors.Join(err, e.Remove(ctx, id))
	_ = e.RemoveNetwork(ctx, name) // An engine that fails here has been reported already.
	return "", err
}

// RestoreNetwork prepares the start of a box that has been stopped, since 'docker network prune'
// removes the networks of those.
func (e *Engine) RestoreNetwork(ctx context.Context, p *plan.Plan) error {
	if !p.Box.OwnNetwork || e.Client.Podman() {
		return nil
	}
	id, err := e.makeNetwork(ctx, p.Name)
	if err != nil {
		return err
	}
	// Docker knows the network by its id, once the container has run.
	found, err := e.Client.ContainerInspect(ctx, p.Name, client.ContainerInspectOptions{})
	if err != nil || found.Container.NetworkSettings == nil {
		return fault.Engine("inspect the box", err)
	}
	if joined := found.Container.NetworkSettings.Networks[p.Name]; joined != nil {
		if joined.NetworkID == "" || joined.NetworkID == id {
			return nil
		}
		if _, err := e.Client.NetworkDisconnect(ctx, p.Name, client.NetworkDisconnectOptions{Container: p.Name, Force: true}); err != nil {
			return fault.Engine("disconnect the box from its lost network", err)
		}
	}
	_, err = e.Client.NetworkConnect(ctx, p.Name, client.NetworkConnectOptions{Container: p.Name})
	return fault.Engine("connect the box to its network", err)
}

// makeNetwork returns the id of a box's network, which may exist already.
func (e *Engine) makeNetwork(ctx context.Context, name string) (string, error) {
	const maxTries = 20
	for tries := 1; ; tries++ {
		all, err := e.Client.Networks(ctx)
		if err != nil {
			return "", fault.Engine("list the networks", err)
		}
		if own := networksOf(all, name); len(own) > 0 {
			return own[0].ID, nil
		}
		subnet, within, err := e.chooseSubnet(ctx, name, all)
		if err != nil {
			return "", err
		}
		id, err := e.createNetwork(ctx, name, all, subnet, within)
		// Another process may have chosen the same subnet.
		if err == nil || tries == maxTries || !strings.Contains(err.Error(), "overlap") {
			return id, err
		}
	}
}

// createNetwork leaves the choice of a zero subnet to the engine.
func (e *Engine) createNetwork(ctx context.Context, name string, others []engine.Network, subnet, within netip.Prefix) (string, error) {
	bridge := client.NetworkCreateOptions{Driver: "bridge", Options: bridgeOptions(others), Labels: map[string]string{networkLabel: within.String()}}
	if subnet.IsValid() {
		bridge.IPAM = &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}}
	}
	// An abandoned call could make the network after the clean-up had missed it.
	ctx, cancel := WithGracePeriod(ctx, StopGrace)
	defer cancel()
	created, err := e.Client.NetworkCreate(ctx, name, bridge)
	return created.ID, fault.Engine("create the box's network", err)
}

// BridgeOptions are those for a network that another program makes.
func (e *Engine) BridgeOptions(ctx context.Context) (map[string]string, error) {
	all, err := e.Client.Networks(ctx)
	return bridgeOptions(all), fault.Engine("list the networks", err)
}

func bridgeOptions(others []engine.Network) map[string]string {
	for _, other := range others {
		// Docker gives the daemon's setting, which a VPN or a cloud may need, to its default network alone.
		if mtu := other.Options[mtuOption]; other.Name == "bridge" && mtu != "" {
			return map[string]string{mtuOption: mtu}
		}
	}
	return nil
}

// withoutOwnNetwork ends the message for a box that cannot have one.
func withoutOwnNetwork() fault.Message {
	return fault.Messagef("use %s, or share the engine's default network with %s", fault.Field("Network.Mode").Is(plan.Allowlist), fault.Field("Network.Join").Is("bridge"))
}

// RemoveNetwork follows the removal of the container with this name. It does nothing for one with no network of its own.
func (e *Engine) RemoveNetwork(ctx context.Context, name string) error {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	all, err := e.Client.Networks(ctx)
	if err != nil {
		return fault.Engine("list the networks", err)
	}
	for _, own := range networksOf(all, name) {
		inUse := func() bool {
			_, err = e.Client.NetworkRemove(ctx, own.ID, client.NetworkRemoveOptions{})
			return err != nil && strings.Contains(err.Error(), "active endpoints")
		}
		// A removal of the container that a killed process began may still be in progress.
		for tries := 1; inUse() && wait.For(ctx, 100*time.Millisecond); tries++ {
			if tries == 20 {
				e.Warn("the network %s stays, since another container uses it", name)
				return nil
			}
		}
		if err != nil && !errdefs.IsNotFound(err) {
			return fault.Engine("remove the network "+name, err)
		}
	}
	return nil
}

// networksOf can find several, since Docker before 25 lets networks share a name.
func networksOf(all []engine.Network, name string) []engine.Network {
	return slices.DeleteFunc(slices.Clone(all), func(n engine.Network) bool { return n.Name != name || n.Labels[networkLabel] == "" })
}

// mountResolvers is for a container with a kernel of its own. On a network like the box's, Docker answers DNS
// at a loopback address of the host's kernel. So the box gets the name servers of a container with no network.
func (e *Engine) mountResolvers(ctx context.Context, c plan.Container, facts engine.Facts) ([]mount.Mount, error) {
	if !c.OwnNetwork || facts.Podman() || !facts.OwnKernel(c.Confinement.Runtime) {
		return nil, nil
	}
	if e.Client.Remote() {
		return nil, fault.Invalid("on a remote engine, a box with its own kernel and its own network cannot look up names; %s", withoutOwnNetwork())
	}
	var content strings.Builder
	box := TaskBox{Image: c.Image, User: c.User, Runtime: c.Confinement.Runtime}
	if err := e.RunTask(ctx, Task{Box: box, Script: "cat " + resolvConf, Streams: Streams{Stdout: &content}}); err != nil {
		return nil, fault.Errorf("find the engine's name servers: %w", err)
	}
	source, err := e.Share([]byte(content.String()))
	return []mount.Mount{readOnlyBind(source, resolvConf)}, err
}
