package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"
	"github.com/docker/cli/cli/context/docker"
	"github.com/moby/moby/client"

	"boxbuild/internal/files"
)

// KeepID maps the user of a rootless Podman to the same uid in a container.
const KeepID = "keep-id"

// PodmanMountSpecials are the characters that Podman misreads in Mounts, which it
// joins into a line of CSV without quoting. What follows a comma becomes an
// option of the mount.
const PodmanMountSpecials = ",\"\r\n"

// podmanConnection reads what `podman system connection add` saved.
func podmanConnection(name string) (endpoint, error) {
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	path := cmp.Or(os.Getenv("PODMAN_CONNECTIONS_CONF"), filepath.Join(config, "containers", "podman-connections.json"))
	var saved struct {
		Connection struct {
			Connections map[string]struct{ URI, Identity string }
		}
	}
	data, err := files.ReadText(path, maxConfigFile)
	if err == nil {
		err = json.Unmarshal([]byte(data), &saved)
	}
	found, ok := saved.Connection.Connections[name]
	if err == nil && !ok {
		err = fmt.Errorf("%s does not list it", path)
	}
	if err != nil {
		return endpoint{}, fmt.Errorf("cannot use the Podman connection %q (see: podman system connection list): %w", name, err)
	}
	return podmanHost(found.URI, found.Identity, fmt.Sprintf("the Podman connection %q", name))
}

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
