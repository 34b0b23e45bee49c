package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/project"
)

func (o *resetOptions) servicesCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "services [NAME...]",
		Short:             "Delete the data of the workspace's services",
		Example:           "  boxbuild reset services\n  boxbuild reset services db --yes",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx := cmd.Context()
			workspace, err := project.FindWorkspace(o.workspace)
			if err != nil {
				return err
			}
			engine, err := a.runtime(ctx)
			if err != nil {
				return err
			}
			volumes, err := engine.ServiceVolumes(ctx, workspace, names...)
			if err != nil {
				return err
			} else if len(volumes) == 0 {
				a.notef("nothing to delete: no such service has data for %s", workspace)
				return nil
			}
			return o.confirmAndRun(ctx, a, []resetStep{{
				"remove the volume " + strings.Join(volumes, " and ") + ", with all the data in it",
				func() error { return engine.RemoveServiceData(ctx, workspace, names...) },
			}})
		},
	}
}
