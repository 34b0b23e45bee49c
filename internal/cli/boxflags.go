package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/internal/hostenv"
	"boxbuild/runtime"
)

// boxFlags say what a box is given. run and sandbox create share them.
type boxFlags struct {
	flags *pflag.FlagSet

	env, envFiles, ports []string
	memory               memoryValue
	// given takes the flags that need no translation.
	given runtime.Spec
}

// boxVariables stand in for the flags that a team would fix.
var boxVariables = []struct{ flag, variable string }{
	{"user", "BOXBUILD_USER"},
	{"memory", "BOXBUILD_MEMORY"},
	{"cpus", "BOXBUILD_CPUS"},
	{"cpu-shares", "BOXBUILD_CPU_SHARES"},
	{"pids-limit", "BOXBUILD_PIDS_LIMIT"},
	{"network", "BOXBUILD_NETWORK"},
	{"provider-url", "BOXBUILD_PROVIDER_URL"},
}

func (f *boxFlags) add(cmd *cobra.Command) {
	flags, limits, network := cmd.Flags(), &f.given.Limits, &f.given.Network
	f.flags = flags
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `KEY=VALUE` in the box, or pass the host's KEY")
	flags.StringArrayVar(&f.envFiles, "env-file", nil, "pass every key of `FILE`, in place of a few from ./.env")
	flags.StringArrayVarP(&f.ports, "publish", "p", nil, "publish `[IP:]PORT[:BOXPORT]`, on loopback unless IP is given")
	flags.StringVarP(&f.given.User, "user", "u", "", "run as `UID[:GID]` instead of the folder's owner")

	flags.VarP(&f.memory, "memory", "m", "memory limit, with no swap beyond it; by default 4g")
	flags.Float64Var(&limits.CPUs, "cpus", 0, "use at most `N` processors (no cap by default)")
	flags.Int64Var(&limits.CPUShares, "cpu-shares", 0, "the box's `WEIGHT` when processors are contended, by default 1024")
	flags.Int64Var(&limits.Pids, "pids-limit", 0, "allow at most `N` processes and threads, by default 1024")

	flags.StringVar((*string)(&network.Mode), "network", string(runtime.NetworkOpen), "network `MODE`: open, allowlist or none")
	flags.StringArrayVar(&network.Allow, "allow", nil, "in allowlist mode, admit `HOST[:PORT]` or *.DOMAIN ($BOXBUILD_ALLOW)")
	flags.StringVar(&network.ProviderURL, "provider-url", "", "base `URL` of opencode's model provider")
	flags.BoolVar(&network.SSHAgent, "ssh-agent", false, "let the box sign with the host's ssh agent")
	flags.BoolVar(&f.given.WritableGit, "writable-git", false, "let the box change git hooks and configuration, which the host runs")

	for _, v := range boxVariables {
		flags.Lookup(v.flag).Usage += " ($" + v.variable + ")"
	}
	completeWith(cmd, "network", "open", "allowlist", "none")
}

// parse returns the part of the spec that the command line alone decides.
func (f *boxFlags) parse() (runtime.Spec, error) {
	for _, v := range boxVariables {
		if value := os.Getenv(v.variable); value != "" && !f.flags.Changed(v.flag) {
			if err := f.flags.Set(v.flag, value); err != nil {
				return runtime.Spec{}, usagef("%s: %w", v.variable, err)
			}
		}
	}
	spec := f.given
	spec.Limits.Memory = int64(f.memory)
	for _, name := range []string{"memory", "cpu-shares", "pids-limit"} {
		// To docker 0 is no limit, and to a Spec the default. Neither should be guessed.
		if f.flags.Changed(name) && f.flags.Lookup(name).Value.String() == "0" {
			return runtime.Spec{}, usagef("--%s cannot be 0: a box always has this limit, so give a large one", name)
		}
	}
	if spec.Network.Mode == runtime.NetworkAllowlist {
		team := strings.FieldsFunc(os.Getenv("BOXBUILD_ALLOW"), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
		spec.Network.Allow = append(team, spec.Network.Allow...)
	}
	for _, arg := range f.ports {
		ports, err := parsePorts(arg)
		if err != nil {
			return runtime.Spec{}, usagef("cannot publish %q: %w; write -p 8000, -p 8001:8000 or -p 0.0.0.0:8000:8000", arg, err)
		}
		spec.Ports = append(spec.Ports, ports...)
	}
	if _, err := hostenv.ParseAssignments(f.env); err != nil {
		return runtime.Spec{}, usageError{err}
	}
	if err := spec.Validate(); err != nil {
		return runtime.Spec{}, usageError{err}
	}
	return spec, nil
}

// spec returns all of the box's spec but its image. The git identity is the one
// that applies in workspace, or for "" in the current folder.
func (f *boxFlags) spec(ctx context.Context, a *app, workspace string) (runtime.Spec, error) {
	spec, err := f.parse()
	if err != nil {
		return runtime.Spec{}, err
	}
	mode := spec.Network.Mode
	host, err := hostenv.Collect(ctx, hostenv.Options{
		Assignments: f.env, Files: f.envFiles, Workspace: workspace,
		NoRoute: mode == runtime.NetworkAllowlist || mode == runtime.NetworkNone,
	})
	if err != nil {
		return runtime.Spec{}, err
	}
	for _, warning := range host.Warnings {
		a.note(warning)
	}
	spec.Env, spec.Certificates, spec.Hidden = host.Env, host.Certificates, host.Hidden
	return spec, nil
}

// runtime connects to the engine for running boxes. The caller closes it.
func (a *app) runtime(ctx context.Context) (*runtime.Engine, error) {
	return runtime.Connect(ctx, runtime.Options{Warn: a.note})
}
