package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
	"boxbuild/internal/project"
	"boxbuild/internal/provider"
	"boxbuild/runtime"
)

// boxFlags say what a box is given. run and sandbox create share them.
type boxFlags struct {
	flags *pflag.FlagSet

	env, envFiles, ports []string
	memory               memoryValue
	noServices           bool
	// given takes the flags that need no translation.
	given runtime.Spec
	// chosen is the part of the spec that flags and variables gave.
	chosen runtime.Spec
	// exported says that the spec is written to a file, and so gets no env file's values.
	exported bool
}

const (
	runtimeVariable = "BOXBUILD_RUNTIME"
	runtimeUsage    = "use the engine's OCI runtime `NAME`, such as gVisor's runsc"
)

// boxVariables stand in for the flags that a team would fix.
var boxVariables = []struct{ flag, variable string }{
	{"user", "BOXBUILD_USER"},
	{"memory", "BOXBUILD_MEMORY"},
	{"cpus", "BOXBUILD_CPUS"},
	{"cpu-shares", "BOXBUILD_CPU_SHARES"},
	{"pids-limit", "BOXBUILD_PIDS_LIMIT"},
	{"network", "BOXBUILD_NETWORK"},
	{"runtime", runtimeVariable},
	{"provider", "BOXBUILD_PROVIDER"},
	{"provider-header", "BOXBUILD_PROVIDER_HEADER"},
	{"max-tokens", "BOXBUILD_MAX_TOKENS"},
	{"provider-url", "BOXBUILD_PROVIDER_URL"},
}

func (f *boxFlags) add(cmd *cobra.Command) {
	flags, limits, network := cmd.Flags(), &f.given.Limits, &f.given.Network
	f.flags = flags
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `KEY=VALUE` in the box, or pass the host's KEY")
	flags.StringArrayVar(&f.envFiles, "env-file", nil, "pass every key of `FILE`, in place of a few from ./.env")
	flags.StringArrayVarP(&f.ports, "publish", "p", nil, "publish `[IP:]PORT[:BOXPORT]`, on loopback unless IP is given; none for no port of the project")
	flags.StringVarP(&f.given.User, "user", "u", "", "run as `UID[:GID]` instead of the folder's owner")

	flags.VarP(&f.memory, "memory", "m", "memory limit, with no swap beyond it; by default 4g")
	flags.Float64Var(&limits.CPUs, "cpus", 0, "use at most `N` processors (no cap by default)")
	flags.Int64Var(&limits.CPUShares, "cpu-shares", 0, "the box's `WEIGHT` when processors are contended, by default 1024")
	flags.Int64Var(&limits.Pids, "pids-limit", 0, "allow at most `N` processes and threads, by default 1024")

	flags.StringVar((*string)(&network.Mode), "network", "", "network `MODE`: open (default), allowlist or none")
	flags.StringArrayVar(&network.Allow, "allow", nil, "in allowlist mode, admit `HOST[:PORT]` or *.DOMAIN ($BOXBUILD_ALLOW)")
	flags.StringVar(&network.Join, "join", "", "in open mode, join the engine's `NETWORK`, such as Compose's")
	flags.BoolVar(&f.noServices, "no-services", false, "start none of the project's services")
	flags.StringVar(&network.Provider, "provider", "", "the model provider's `NAME`: "+strings.Join(provider.Names(), ", "))
	flags.StringVar(&network.ProviderURL, "provider-url", "", "base `URL` of the provider, in place of its own")
	flags.StringVar(&network.ProviderHeader, "provider-header", "", "send the provider's key in this `HEADER`")
	flags.Int64Var(&network.MaxTokens, "max-tokens", 0, "refuse further model calls after `N` tokens")
	flags.BoolVar(&network.SSHAgent, "ssh-agent", false, "let the box sign with the host's ssh agent")
	flags.StringVar(&f.given.Runtime, "runtime", "", runtimeUsage)
	flags.StringArrayVar(&f.given.Expendable, "expendable", nil, "keep no checkpoint of what the gitignore `PATTERN` matches")
	flags.BoolVar(&f.given.WritableGit, "writable-git", false, "let the box change git hooks and configuration, which the host runs")

	for _, v := range boxVariables {
		flags.Lookup(v.flag).Usage += " ($" + v.variable + ")"
	}
	completeWith(cmd, "network", "open", "allowlist", "none")
	completeWith(cmd, "provider", provider.Names()...)
}

// parse returns the part of the spec that the command line and the project, which may be nil, decide.
func (f *boxFlags) parse(p *project.Project) (runtime.Spec, error) {
	for _, v := range boxVariables {
		if value := os.Getenv(v.variable); value != "" && !f.flags.Changed(v.flag) {
			if err := f.flags.Set(v.flag, value); err != nil {
				return runtime.Spec{}, usagef("%s: %w", v.variable, err)
			}
		}
	}
	for _, v := range boxVariables {
		if f.flags.Changed(v.flag) && f.isZeroLimit(v.flag) {
			return runtime.Spec{}, usagef("--%s cannot be 0: a box always has this limit, so give a large one", v.flag)
		}
	}
	f.chosen = f.settings()
	if p != nil {
		if err := f.takeRun(p); err != nil {
			return runtime.Spec{}, err
		}
	}
	spec := f.settings()
	spec.Network.Allow = f.given.Network.Allow
	if spec.Network.Mode == runtime.NetworkAllowlist {
		team := strings.FieldsFunc(os.Getenv("BOXBUILD_ALLOW"), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
		spec.Network.Allow = append(team, spec.Network.Allow...)
	}
	f.chosen.Network.Allow = slices.Clone(spec.Network.Allow)
	if p != nil {
		if err := cmp.Or(f.takeLists(p, &spec), takeFiles(p, &spec), f.takeServices(p, &spec)); err != nil {
			return runtime.Spec{}, err
		}
	}
	for _, arg := range f.ports {
		if arg == "none" {
			continue
		}
		ports, err := parsePorts(arg)
		if err != nil {
			return runtime.Spec{}, usagef("cannot publish %q: %w; write -p 8000, -p 8001:8000 or -p 0.0.0.0:8000:8000", arg, err)
		}
		spec.Ports, f.chosen.Ports = append(spec.Ports, ports...), append(f.chosen.Ports, ports...)
	}
	if _, err := hostenv.ParseAssignments(f.env); err != nil {
		return runtime.Spec{}, usageError{err}
	}
	if err := spec.Validate(); err != nil {
		return runtime.Spec{}, usageError{err}
	}
	return spec, nil
}

// To docker 0 is no limit, and to a Spec the default. Neither should be guessed.
func (f *boxFlags) isZeroLimit(flag string) bool {
	return slices.Contains([]string{"memory", "cpu-shares", "pids-limit"}, flag) && f.flags.Lookup(flag).Value.String() == "0"
}

// spec completes what parse gave, but for the image. folders are the real ones that the
// box gets, or gets clones of, and the git identity is the one that applies in the first.
func (f *boxFlags) spec(ctx context.Context, a *app, from *imageFlags, spec runtime.Spec, folders ...string) (runtime.Spec, error) {
	p := from.opened
	host := runtime.HostOptions{Env: f.env, EnvFiles: f.envFiles, Workspace: cmp.Or(folders...)}
	if p != nil && !f.exported {
		host.ProjectDir, host.ProjectEnvFile = p.Dir(), p.Run.EnvFile
	}
	if p != nil && from.cloned {
		// The review of a clone points out changes to these.
		spec.ReadOnly = p.Paths()
	}
	// The patterns start at the project's root, and would take in other files from anywhere else.
	if p != nil && slices.Equal(folders, []string{files.RealPath(p.Dir())}) {
		spec.Expendable = slices.Concat(p.Run.Expendable, spec.Expendable)
	}
	container.ObeyProject(&spec, from.obeyed, f.chosen)
	state, err := dirs.State()
	if err != nil {
		return spec, err
	}
	// The runtime would do this too, but now it overlaps with connecting to the engine.
	if spec, err = container.Restrict(state, spec, folders, from.cloned); err != nil {
		return spec, err
	}
	err = a.addHostSettings(ctx, &spec, host)
	return spec, err
}

func (a *app) addHostSettings(ctx context.Context, spec *runtime.Spec, opts runtime.HostOptions) error {
	warnings, err := runtime.AddHostSettings(ctx, spec, opts)
	for _, warning := range warnings {
		a.note(warning)
	}
	return err
}

// runtime connects to the engine for running boxes. The caller closes it.
func (a *app) runtime(ctx context.Context) (*runtime.Engine, error) {
	spareMemory()
	return runtime.Connect(ctx, runtime.Options{Warn: a.note})
}
