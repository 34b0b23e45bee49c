package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/container"
	"boxbuild/internal/dirs"
	"boxbuild/internal/project"
	"boxbuild/internal/settings"
	"boxbuild/runtime"
)

// boxFlags say what a box is given. run, sandbox create and the exports share them.
type boxFlags struct{ settings.Overrides }

func (f *boxFlags) add(cmd *cobra.Command) {
	settings.AddFlags(cmd.Flags(), &f.Overrides)
	for _, s := range settings.Table {
		if s.Choices != nil {
			completeWith(cmd, s.Flag, s.Choices...)
		}
	}
}

// parse returns the part of the spec that the command line and the project, which may be nil, decide.
func (f *boxFlags) parse(p *project.Project) (runtime.Spec, error) {
	merged, _, err := f.merge(p, nil)
	return merged.Spec, err
}

func (f *boxFlags) merge(p *project.Project, folders []string) (settings.Values, runtime.Spec, error) {
	merge := settings.Merge
	if p != nil {
		merge = p.Merge
	}
	merged, chosen, err := merge(settings.Sources{Overrides: f.Overrides, Variables: true, Folders: folders})
	if errors.Is(err, settings.ErrOverrides) {
		err = usageError{err}
	}
	return merged, chosen, err
}

// spec is all that the box is given, but for the image. folders are the real ones that the
// box gets, or gets clones of, and the git identity is the one that applies in the first.
func (f *boxFlags) spec(ctx context.Context, a *app, from *imageFlags, folders ...string) (runtime.Spec, error) {
	p := from.opened
	merged, chosen, err := f.merge(p, folders)
	if err != nil {
		return runtime.Spec{}, err
	}
	spec, host := merged.Spec, merged.Host
	host.Workspace = cmp.Or(folders...)
	if p != nil && from.cloned {
		// The review of a clone points out changes to these.
		spec.ReadOnly = p.Paths()
	}
	container.ObeyProject(&spec, from.obeyed, chosen)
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

// runSetting is for the commands that take one key of [run], and no others. p may be nil.
func runSetting(p *project.Project, key, flag string) string {
	inFile := ""
	if p != nil {
		inFile = p.Run.Text(key)
	}
	return settings.ByKey(key).Pick(flag, inFile)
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
