package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/project"
	"boxbuild/runtime"
)

type devcontainerOptions struct {
	image  imageFlags
	box    boxFlags
	editor runtime.EditorOptions
}

func newDevcontainerCommand(a *app) *cobra.Command {
	var o devcontainerOptions
	cmd := &cobra.Command{
		Use:   "devcontainer [flags]",
		Short: "Write the box as a development container, for an editor",
		Long: `Write devcontainer.json and a Compose file to the workspace's .devcontainer, with
which an editor starts the box and its services. The image is built if it is missing.

The files are for this machine, and git ignores them. Keys come from the editor's
environment, and are not written. A devcontainer.json of your own is never
replaced.`,
		Example: `  boxbuild export devcontainer
  boxbuild export devcontainer -o .devcontainer/boxbuild   # beside your own
  boxbuild export devcontainer --network open -e GITHUB_TOKEN`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE:                  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	cmd.Flags().StringVar(&o.editor.Workspace, "workspace", "", "mount `DIR` at /workspace")
	cmd.Flags().StringVarP(&o.editor.Output, "output", "o", "", "write to `DIR` (default: the workspace's .devcontainer)")
	_ = errors.Join(cmd.MarkFlagDirname("workspace"), cmd.MarkFlagDirname("output"))
	addExportFlags(cmd, &o.box, "give the box `KEY`, from the editor's environment")
	o.box.Ignore = []string{"HostOptions.ProjectEnvFile"}
	o.image.add(cmd)
	return cmd
}

func (o *devcontainerOptions) run(ctx context.Context, a *app) error {
	o.image.dir = o.editor.Workspace
	p, err := o.image.project(ctx, a)
	if err != nil {
		return err
	}
	o.editor.Secrets, o.editor.FindGateway = o.box.bareVariables(), o.image.client(a).EnsureGateway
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
	defer func() { _ = engine.Close() }()
	var report runtime.ExportReport
	err = o.image.buildOnDemand(ctx, a, p, &o.editor.Spec, func() (err error) {
		report, err = engine.ExportDevcontainer(ctx, o.editor)
		return err
	})
	if err == nil {
		a.note("wrote the development container.\n" + strings.Join(reportLines(report), "\n"))
	}
	return err
}
