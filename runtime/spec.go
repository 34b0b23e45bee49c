package runtime

import (
	"context"
	"slices"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/hostenv"
)

// Spec says what a box is given. Only Image is required. Its Validate method
// tells what is wrong with it, as far as that needs no engine.
//
//	Image, Env, User         what runs, and as whom
//	Limits, Ports, Network   see their types
//	Runtime                  one of the engine's OCI runtimes, such as gVisor's runsc
//	Hidden, Hide             what the box finds empty beside secret files: by path, and by gitignore pattern
//	ReadOnly                 paths in a mounted folder that the box cannot change
//	Expendable               gitignore patterns for what needs no checkpoint
//	Private                  folders that the box has its own of, such as node_modules
//	Mounts                   further folders; see [Mount]
//	Services                 servers on the box's localhost; see [Service]
//	WritableGit              turns off the git guard
//	Certificates, TimeZone   the host's; see [AddHostSettings]
type Spec = container.Spec

// Mount shows the host's folder Source at the box's path Target, ReadOnly or with
// the git guard. What cannot be a workspace is refused here too.
type Mount = container.Mount

// Limits bounds Memory (4 GiB by default), CPUs (no cap), CPUShares (1024) and
// Pids (1024). A zero field has its default.
type Limits = container.Limits

// Port publishes the port Box as the port Host of HostIP, by default 127.0.0.1.
// It is TCP unless UDP is set.
type Port = container.Port

// Network describes a box's ways out: Mode, Allow, ProviderURL, PythonIndexes,
// SSHAgent and Join, and for its model Provider, ProviderHeader and MaxTokens. The
// zero value is an open network, and the usual provider of the image's agent.
type Network = container.Network

// Gateway is what the process that serves a box's Network keeps to itself: APIKey,
// Keys, SSHAuthSock and Log. The zero value is ready to use.
type Gateway = container.Gateway

// NetworkMode says what a box can reach.
type NetworkMode = container.NetworkMode

// The network modes. An open box, the default, reaches all that the host does. An
// allowlist leaves it one way out, a gateway in the calling process, which also
// holds the API key. None leaves it only its own loopback.
const (
	NetworkOpen      = container.NetworkOpen
	NetworkAllowlist = container.NetworkAllowlist
	NetworkNone      = container.NetworkNone
)

// HostOptions are the user's choices for [AddHostSettings]. The zero value is ready for use.
type HostOptions struct {
	// Env holds KEY=VALUE, or KEY for the host's value.
	Env []string
	// EnvFiles take the place of ./.env, and all their keys are passed.
	EnvFiles []string
	// ProjectEnvFile is a file in the folder ProjectDir, all of whose keys are passed, beside
	// those of ./.env. It can neither refer to the host's variables nor be reached by a symlink.
	ProjectDir, ProjectEnvFile string
	// Workspace is where git is asked for the identity. The default is the current folder.
	Workspace string
}

// AddHostSettings gives spec what the boxbuild command gives a box: the host's CA
// certificates, proxies, package indexes, time zone and git identity, and a few
// variables, such as the provider's key, from the environment or ./.env, which it hides
// if it has a key. In a project that is the .env of its root.
// Set spec.Network first. What spec.Env holds already beats all but opts.Env.
func AddHostSettings(ctx context.Context, spec *Spec, opts HostOptions) (warnings []string, err error) {
	host, err := hostenv.Collect(ctx, hostenv.Options{
		Given: spec.Env, Assignments: opts.Env, Files: opts.EnvFiles, Workspace: opts.Workspace, NoRoute: spec.Network.Closed(),
		Provider: spec.Network.Provider, ProjectDir: opts.ProjectDir, ProjectFile: opts.ProjectEnvFile,
	})
	if err != nil {
		return nil, err
	}
	spec.Env, spec.Hidden = host.Env, slices.Concat(spec.Hidden, host.Hidden)
	container.OfferKeys(spec, host.Keys)
	spec.Certificates = slices.Concat(host.Certificates, spec.Certificates)
	if spec.TimeZone == nil {
		spec.TimeZone = host.TimeZone
	}
	return host.Warnings, nil
}
