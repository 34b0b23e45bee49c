package runtime

import (
	"context"
	"maps"
	"slices"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/files"
)

// HostOptions are the user's choices for [AddHostSettings]. The zero value is ready for use.
type HostOptions struct {
	// Env holds KEY=VALUE, or KEY for the host's value.
	Env []string
	// EnvFiles take the place of ./.env, and all their keys are passed. One in a folder that a box has,
	// or has had, reads only those of the host's variables that Env names, and is reached by no symlink there.
	EnvFiles []string
	// TrustEnvFiles lifts those two rules. It is for a pipeline in which no box has worked yet.
	TrustEnvFiles bool
	// ProjectEnvFile is a file in the folder ProjectDir, all of whose keys are passed, beside
	// those of ./.env. It can neither refer to the host's variables nor be reached by a symlink.
	ProjectDir, ProjectEnvFile string
	// Workspace is the box's, and where git is asked for the identity. The default is the current folder.
	Workspace string
}

// AddHostSettings gives spec what the boxbuild command gives a box: the host's CA
// certificates, proxies, package indexes, time zone and git identity, and a few
// variables, such as the provider's key, from the environment or ./.env, which it hides
// if it has a key. In a project that is the .env of its root.
// Set spec.Network first. What spec.Env holds already beats all but opts.Env.
func AddHostSettings(ctx context.Context, spec *Spec, opts HostOptions) (warnings []string, err error) {
	host, err := hostenv.Collect(ctx, hostenv.Options{
		Folders: writableFolders(spec, opts), Trust: opts.TrustEnvFiles,
		Given: spec.Env, Assignments: opts.Env, Files: opts.EnvFiles, Workspace: opts.Workspace,
		Secrets: slices.Collect(maps.Keys(spec.Network.Secrets)), Provider: spec.Network.Provider, ProjectDir: opts.ProjectDir, ProjectFile: opts.ProjectEnvFile,
	})
	if err != nil {
		return nil, err
	}
	spec.Env, spec.Hidden = host.Env, slices.Concat(spec.Hidden, host.Hidden)
	spec.hostKeys, spec.company, spec.unasked = host.Keys, host.Company, host.Unasked
	spec.Certificates = slices.Concat(host.Certificates, spec.Certificates)
	if spec.TimeZone == nil {
		spec.TimeZone = host.TimeZone
	}
	return host.Warnings, nil
}

// writableFolders leaves a folder that cannot be mounted for the engine to report.
func writableFolders(spec *Spec, opts HostOptions) (folders []string) {
	if len(opts.EnvFiles) == 0 {
		return nil
	}
	if dir, err := workspace.Find(opts.Workspace); err == nil {
		folders = append(folders, dir)
	}
	for _, m := range spec.Mounts {
		if !m.ReadOnly {
			folders = append(folders, files.RealPath(m.Source))
		}
	}
	return folders
}

// Key returns the value of a provider's variable, as [AddHostSettings] found it on the host. So a Spec can be a monitor's Gateway.Keys.
func (s Spec) Key(variable string) string { return s.hostKeys.Key(variable) }
