package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/terminal"
	"boxbuild/runtime"
)

func (c *sandboxCLI) attachCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "attach [flags] ID [-- AGENT FLAGS...]",
		Short: "Open the agent in a running sandbox",
		Long: `Open the agent in a running sandbox. It goes on working when the terminal drops,
and the next attach shows it again. A later attach takes over from an earlier one.

` + agentName + ` goes on when you quit it, too. To leave another agent working, press
Ctrl-\; quitting ends it.`,
		Example: `  boxbuild sandbox attach shop
  boxbuild sandbox attach -w api shop
  boxbuild sandbox attach shop -- --session ses_123`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     c.completeID,
		Args:                  idThenDash("any flags for the agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.json || !terminal.Is(c.stdin) || !terminal.Is(c.stdout) {
				return usagef(`the agent's interface needs a terminal and has no JSON; give it the task instead, as in: boxbuild sandbox exec %s %s %s "..."`,
					args[0], agentName, agent.Default.TaskCommand)
			}
			return c.inside(cmd.Context(), func(ctx context.Context, boxes *runtime.Sandboxes, signals <-chan os.Signal) (runtime.Result, error) {
				return boxes.Attach(ctx, args[0], runtime.AttachOptions{
					Stdin: c.stdin, Stdout: c.stdout, Dir: dir, Args: args[1:], Env: withTerminal(nil), Signals: signals,
				})
			})
		},
	}
	cmd.Flags().StringVarP(&dir, "workdir", "w", "", "work in `DIR` (default: the one repository, else /workspace)")
	return cmd
}
