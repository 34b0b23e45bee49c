package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

type devcontainerOptions struct {
	image  imageFlags
	box    boxFlags
	editor runtime.EditorOptions
}

func newDevcontainerCommand(a *app) *cobra.Command { return new(devcontainerOptions).command(a) }

func (o *devcontainerOptions) command(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "devcontainer [flags]",
		Short: "Write the box as a development container, for an editor",
		Long: `Write devcontainer.json and a Compose file to the workspace's .devcontainer, with
which an editor starts the box, its gateway and its services. The images are built
if they are missing.

Before each start the editor runs this boxbuild, which reads the project again with
these flags, and guards the box as it does a sandbox. Keys come from the editor's
environment or ./.env, and are not written. The files are for this machine, and git
ignores them. A devcontainer.json of your own is never replaced.`,
		Example: `  boxbuild export devcontainer
  boxbuild export devcontainer -o .devcontainer/boxbuild   # beside your own
  boxbuild export devcontainer --secret GH_TOKEN=api.github.com -e DEBUG`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return o.export(cmd.Context(), a) },
	}
	cmd.Flags().StringVar(&o.editor.Workspace, "workspace", "", "mount `DIR` at /workspace")
	cmd.Flags().StringVarP(&o.editor.Output, "output", "o", "", "write to `DIR` (default: the workspace's .devcontainer)")
	_ = errors.Join(cmd.MarkFlagDirname("workspace"), cmd.MarkFlagDirname("output"))
	addExportFlags(cmd, &o.box, "give the box `KEY`, from the editor's environment")
	addAcceptFlag(cmd, &o.editor.Accept, runtime.LossBridge)
	o.image.add(cmd)
	return cmd
}

func (o *devcontainerOptions) export(ctx context.Context, a *app) error {
	for _, assignment := range o.box.Host.Env {
		if name, _, hasValue := strings.Cut(assignment, "="); hasValue {
			return usagef("an export keeps no value, so the box would not get the one given for %[1]s; "+
				"put it in a file and pass --env-file, or set it in the editor's environment and pass -e %[1]s", text.ShellQuote(name))
		}
	}
	record, err := recordExport(a)
	if err != nil {
		return err
	}
	store, err := state.Default()
	if err != nil {
		return err
	}
	program, err := ownPath()
	if err != nil {
		return err
	}
	o.editor.StartCommand = []string{program, "export", startVerb, record.Path(store)}
	var report runtime.ExportReport
	if err := o.withEngine(ctx, a, func(engine *runtime.Engine) (err error) {
		report, err = engine.ExportDevcontainer(ctx, o.editor)
		return err
	}); err != nil {
		return err
	}
	// Last, since a flag that is refused may have a secret in the wrong place.
	if err := record.Save(store); err != nil {
		return err
	}
	a.note("wrote the development container.\n" + strings.Join(reportLines(report), "\n"))
	return nil
}

// withEngine completes the options from the project, and calls use. If an image is missing, it builds that and calls again.
func (o *devcontainerOptions) withEngine(ctx context.Context, a *app, use func(*runtime.Engine) error) error {
	o.image.dir = o.editor.Workspace
	p, err := o.image.project(ctx, a)
	if err != nil {
		return err
	}
	o.editor.Secrets = o.box.Host.Env
	o.editor.FindGateway = o.image.client(a).EnsureGateway
	if o.editor.Workspace, err = p.Workspace(); err != nil {
		return err
	}
	if o.editor.Spec, err = p.Spec(ctx, project.SpecOptions{Overrides: o.box.overrides(), Folders: []string{o.editor.Workspace}}); err != nil {
		return err
	}
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	return o.image.buildOnDemand(ctx, a, p, &o.editor.Spec, func() error { return use(engine) })
}
