package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"boxbuild/runtime"
)

func (c *sandboxCLI) startCommand() *cobra.Command {
	var opts runtime.StartOptions
	cmd := c.named(&cobra.Command{
		Use:   "start ID",
		Short: "Start a sandbox, with the state that it had",
		Long: `Start a sandbox, with the state that it had. Its gateway runs in the background
until the sandbox ends. Its key and secrets are never stored: they come from the
environment, the env files that it was created with, or ./.env. The project's setup
steps run first. If one fails, the sandbox is stopped and the exit code is 125.`,
		Example: `  boxbuild sandbox start shop
  boxbuild sandbox start shop --env-file ~/keys.env`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		opts.SetupOutput = c.stderr
		box, err := boxes.StartWith(ctx, id, opts)
		if errors.Is(err, runtime.ErrSetup) {
			return exitCode(exitNoBox, err)
		} else if err != nil {
			return err
		}
		return c.printRecord(box)
	})
	cmd.Flags().StringArrayVar(&opts.EnvFiles, "env-file", nil, "take the sandbox's key and secrets from `FILE`")
	cmd.Flags().BoolVar(&opts.NoSetup, "no-setup", false, "run none of the project's setup steps")
	return cmd
}

func (c *sandboxCLI) stopCommand() *cobra.Command {
	var reason string
	grace := secondsValue(10 * time.Second)
	cmd := c.named(&cobra.Command{
		Use:   "stop ID",
		Short: "Stop a sandbox, and keep its state",
		Long: `Stop a sandbox, and keep its state. Every process in it gets SIGTERM, and after
the grace SIGKILL. Whatever changed in its repositories that a host tool would
run is named on stderr, as is what its gateway refused.`,
		Example: `  boxbuild sandbox stop shop --reason "end of day"
  boxbuild sandbox stop shop --grace 0`,
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		box, err := boxes.Stop(ctx, id, runtime.StopOptions{Reason: reason, Grace: new(time.Duration(grace))})
		if err != nil {
			return err
		}
		return c.printRecord(box)
	})
	cmd.Flags().StringVar(&reason, "reason", "", "record `TEXT` as the reason")
	cmd.Flags().VarP(&grace, "grace", "t", "time between SIGTERM and SIGKILL")
	return cmd
}

func (c *sandboxCLI) destroyCommand() *cobra.Command {
	var opts runtime.DestroyOptions
	cmd := c.named(&cobra.Command{
		Use:   "destroy ID",
		Short: "Remove a sandbox and its own volumes, even while it runs",
		Long: `Remove a sandbox and its own volumes, even while it runs. Its repositories stay,
and whatever changed in them that a host tool would run is named on stderr.
A private clone stays too, if it holds work that was never applied. If a worktree
beside a clone has uncommitted files, the sandbox is only stopped.`,
		Example: "  boxbuild sandbox destroy shop",
	}, func(ctx context.Context, boxes *runtime.Sandboxes, id string) error {
		existed, err := boxes.Destroy(ctx, id, opts)
		switch {
		case err != nil:
			return err
		case c.json:
			return c.printJSON(map[string]any{"version": sandboxJSONVersion, "workspaceId": id, "destroyed": existed})
		case existed:
			return c.printLine(id, "destroyed")
		}
		return c.printLine(id, "no sandbox")
	})
	cmd.Flags().BoolVar(&opts.DiscardWork, "discard-work", false, "remove its clones even if their work was never applied")
	cmd.Flags().BoolVar(&opts.Forget, "forget", false, "drop the record of a sandbox that is on another engine")
	return cmd
}
