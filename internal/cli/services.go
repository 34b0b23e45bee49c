package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/project"
)

func newLogsCommand(a *app) *cobra.Command {
	var dir, sandbox, clone string
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs SERVICE",
		Short: "Show what a service has printed",
		Long: `Show what a service of boxbuild.toml has printed since its latest start. After the
box has ended, the last 2,000 lines remain.`,
		Example:           "  boxbuild logs db\n  boxbuild logs db --follow --sandbox shop",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, out := cmd.Context(), cleanLines{a.stdout}
			engine, err := a.runtime(ctx)
			if err != nil {
				return err
			}
			if sandbox != "" {
				return engine.Sandboxes().ServiceLog(ctx, sandbox, args[0], follow, out)
			}
			workspace, err := project.FindWorkspace(dir)
			if err != nil {
				return err
			} else if clone != "" {
				return engine.Clones().ServiceLog(ctx, workspace, clone, args[0], follow, out)
			}
			return engine.ServiceLog(ctx, workspace, args[0], follow, out)
		},
	}
	addWorkspace(cmd, &dir)
	cmd.Flags().StringVar(&sandbox, "sandbox", "", "the service is that of the sandbox `ID`")
	cmd.Flags().StringVar(&clone, "clone", "", "the service is that of a run on the private clone `NAME`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the service ends")
	cmd.MarkFlagsMutuallyExclusive("workspace", "sandbox")
	cmd.MarkFlagsMutuallyExclusive("clone", "sandbox")
	return cmd
}

// cleanLines is for a log, in which a server repeats what the box has sent it.
type cleanLines struct{ io.Writer }

func (w cleanLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.Writer, text.CleanLines(string(line)))
	return len(line), err
}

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
