package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/docker/cli/cli/config"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/moby/moby/client"

	"boxbuild/internal/files"
)

// An endpoint is one place where an engine may listen.
type endpoint struct {
	host   string
	origin string // the setting that named it, for messages
	usual  bool   // nothing named it
	opts   []client.Opt
}

// find lists the endpoints to try. An engine that a setting names is the only
// one: falling back from it would put the user's work on another machine.
func find() ([]endpoint, error) {
	only := func(e endpoint, err error) ([]endpoint, error) { return []endpoint{e}, err }

	if host := os.Getenv("DOCKER_HOST"); host != "" {
		return only(dockerHost(host, "DOCKER_HOST"))
	}
	if name := os.Getenv("DOCKER_CONTEXT"); name != "" && name != "default" {
		return only(dockerContext(name))
	}
	if name := os.Getenv("CONTAINER_CONNECTION"); name != "" {
		return only(podmanConnection(name))
	}
	if host := os.Getenv("CONTAINER_HOST"); host != "" {
		return only(podmanHost(host, os.Getenv("CONTAINER_SSHKEY"), "CONTAINER_HOST"))
	}
	if os.Getenv("DOCKER_CONTEXT") == "" {
		// Like docker, carry on with the default when config.json is unreadable.
		if file, err := config.Load(dockerConfigDir()); err == nil && file.CurrentContext != "" && file.CurrentContext != "default" {
			return only(dockerContext(file.CurrentContext))
		}
	}

	var found []endpoint
	paths := usualSockets()
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			found = append(found, usualEndpoint(path))
		}
	}
	if len(found) == 0 {
		found = append(found, usualEndpoint(paths[0]))
	}
	return found, nil
}

func usualEndpoint(path string) endpoint {
	host := "unix://" + path
	return endpoint{
		host: host, origin: "the usual socket", usual: true,
		opts: []client.Opt{client.WithHost(host), client.WithAPIVersionFromEnv()},
	}
}

// usualSockets lists Docker's sockets before Podman's.
func usualSockets() []string {
	paths := []string{"/var/run/docker.sock"}
	home, _ := os.UserHomeDir()
	if runtime.GOOS == "darwin" {
		return append(paths,
			filepath.Join(home, ".docker/run/docker.sock"),
			filepath.Join(os.TempDir(), "podman/podman-machine-default-api.sock"),
			filepath.Join(home, ".local/share/containers/podman/machine/podman.sock"))
	}
	run := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	return append(paths,
		filepath.Join(run, "docker.sock"),
		filepath.Join(run, "podman/podman.sock"),
		"/run/podman/podman.sock")
}

// dockerConfigDir is config.Dir without its once-only cache.
func dockerConfigDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
}

// dockerHost reads an address with the TLS variables that go with it.
func dockerHost(host, origin string) (endpoint, error) {
	if strings.HasPrefix(host, "/") {
		return endpoint{}, fmt.Errorf("%s is a bare path: write unix://%s", origin, host)
	}
	if !strings.Contains(host, "://") {
		host = "tcp://" + host
	}
	ep := docker.Endpoint{EndpointMeta: docker.EndpointMeta{Host: host}}
	verify := os.Getenv("DOCKER_TLS_VERIFY") != ""
	if strings.HasPrefix(host, "tcp://") && (verify || os.Getenv("DOCKER_TLS") != "") {
		dir := cmp.Or(os.Getenv("DOCKER_CERT_PATH"), dockerConfigDir())
		ep.SkipTLSVerify = !verify
		ep.TLSData = &dockercontext.TLSData{}
		for name, into := range map[string]*[]byte{"ca.pem": &ep.TLSData.CA, "cert.pem": &ep.TLSData.Cert, "key.pem": &ep.TLSData.Key} {
			data, err := files.Read(filepath.Join(dir, name), maxConfigFile)
			if err != nil && (!errors.Is(err, os.ErrNotExist) || name == "ca.pem" && verify) {
				return endpoint{}, fmt.Errorf("cannot read the engine's TLS files (set DOCKER_CERT_PATH to their folder): %w", err)
			}
			*into = data
		}
	}
	return fromDocker(ep, origin)
}

// maxConfigFile is well above a bundle of every public CA.
const maxConfigFile = 4 << 20

func dockerContext(name string) (endpoint, error) {
	contexts := store.New(filepath.Join(dockerConfigDir(), "contexts"), store.NewConfig(
		func() any { return &map[string]any{} },
		store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} })))
	fail := func(err error) (endpoint, error) {
		return endpoint{}, fmt.Errorf("cannot use the Docker context %q (see: docker context ls): %w", name, err)
	}
	meta, err := contexts.GetMetadata(name)
	if err != nil {
		return fail(err)
	}
	address, err := docker.EndpointFromContext(meta)
	if err != nil {
		return fail(err)
	}
	ep, err := docker.WithTLSData(contexts, name, address)
	if err != nil {
		return fail(err)
	}
	return fromDocker(ep, fmt.Sprintf("the Docker context %q", name))
}

func fromDocker(ep docker.Endpoint, origin string) (endpoint, error) {
	switch scheme, _, _ := strings.Cut(ep.Host, "://"); scheme {
	case "unix", "tcp", "ssh":
	default:
		return endpoint{}, fmt.Errorf("the engine address from %s must start with unix://, tcp:// or ssh://, not %q", origin, scheme)
	}
	opts, err := ep.ClientOpts()
	if err != nil {
		return endpoint{}, fmt.Errorf("cannot use the engine address from %s: %w", origin, err)
	}
	return endpoint{host: ep.Host, origin: origin, opts: opts}, nil
}
