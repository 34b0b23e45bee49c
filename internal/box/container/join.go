package container

import (
	"context"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/fault"
	"boxbuild/internal/text"
)

// networkName leaves out the engines' modes with a colon, such as container:ID.
var networkName = text.Regexp(`^[A-Za-z0-9][\w.-]{0,254}$`)

// joinNetwork puts the box on one of the engine's networks, in place of its default.
func (e *Engine) joinNetwork(ctx context.Context, b *Blueprint) error {
	name := b.Spec.Network.Join
	if name == "" {
		return nil
	}
	found, err := e.Client.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
	switch {
	case errdefs.IsNotFound(err):
		return fault.Invalid("the engine has no network %s; start what makes it, as with 'docker compose up -d', or see 'docker network ls'", name)
	case err != nil:
		return fault.Engine("look for the network "+name, err)
	case found.Network.Driver == "host" || found.Network.Driver == "null":
		return fault.Invalid("cannot join %s: a box keeps a network namespace of its own, and reaches the host as host.docker.internal; name a bridge network", name)
	}
	// By name, since Compose makes its network anew at each 'up'.
	b.Host.NetworkMode = api.NetworkMode(found.Network.Name)
	return nil
}
