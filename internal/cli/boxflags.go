package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/workspace"
	"boxbuild/internal/gc"
	"boxbuild/internal/settings"
	"boxbuild/project"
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

func (f *boxFlags) overrides() project.Overrides {
	return project.Overrides{Spec: f.Spec, Host: f.Host, Ignore: f.Ignore, Variables: true}
}

// withPersonal is overrides for a box that the user starts on this machine.
func (f *boxFlags) withPersonal() (o project.Overrides, err error) {
	o = f.overrides()
	o.Personal, err = usesPersonalFile()
	return o, err
}

func usesPersonalFile() (bool, error) {
	const variable = contract.EnvPersonal
	if os.Getenv(variable) == "" {
		return true, nil
	}
	return boolVariable(variable)
}

// runSetting is for the commands that take a few keys of [run], and check them by themselves.
func runSetting(p *project.Project, key, flag string) string {
	return settings.ByKey(key).Pick(flag, p.Setting(key))
}

// startFolder is where a command starts in a box: the current folder, unless there was a --workspace.
func startFolder(workspaceFlag, mounted string) string {
	if workspaceFlag != "" {
		return ""
	}
	return workspace.CurrentFolderIn(mounted)
}

// runtime connects to the engine for running boxes. The connection lasts until the command ends.
func (a *app) runtime(ctx context.Context) (_ *runtime.Engine, err error) {
	gc.SpareMemory()
	if a.boxes == nil {
		a.boxes, err = runtime.Connect(ctx, runtime.Options{Warn: a.note})
	}
	return a.boxes, err
}
