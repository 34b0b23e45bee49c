package cli

import (
	"io"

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
