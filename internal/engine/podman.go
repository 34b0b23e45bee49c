package engine

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"
	"github.com/docker/cli/cli/context/docker"
	"github.com/moby/moby/client"
)

// podmanHost reads an address in Podman's spelling, where the path of an ssh
// address is the socket on the far side.
func podmanHost(host, identity, origin string) (endpoint, error) {
	if !strings.HasPrefix(host, "ssh://") {
		return fromDocker(docker.Endpoint{EndpointMeta: docker.EndpointMeta{Host: host}}, origin)
	}
	spec, err := ssh.ParseURL(host)
	if err != nil {
		return endpoint{}, fmt.Errorf("cannot use the engine address from %s: %w", origin, err)
	}
	flags := []string{"-T", "-o", "ConnectTimeout=30"}
	if identity != "" {
		flags = append(flags, "-i", identity)
	}
	remote := []string{"podman", "system", "dial-stdio"}
	if spec.Path != "" {
		remote = []string{"podman", "--url", "unix://" + spec.Path, "system", "dial-stdio"}
	}
	args, err := spec.Command(flags, remote...)
	if err != nil {
		return endpoint{}, fmt.Errorf("cannot use the engine address from %s: %w", origin, err)
	}
	return endpoint{host: host, origin: origin, opts: []client.Opt{
		client.WithHost("http://" + client.DummyHost),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) {
			return commandconn.New(ctx, "ssh", args...)
		}),
	}}, nil
}
