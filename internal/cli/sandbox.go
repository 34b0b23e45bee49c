package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"boxbuild/runtime"
)

// sandboxJSONVersion is in every JSON object that the sandbox commands print.
// Fields may be added under it. None changes its meaning.
const sandboxJSONVersion = 1

// sandboxCLI is what the sandbox commands share.
type sandboxCLI struct {
	*app
	json bool
}

func newSandboxCommand(a *app) *cobra.Command {
	c := &sandboxCLI{app: a}
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Manage named boxes that outlive a command",
		Long: `Manage named boxes that outlive a command. They have the image and the
isolation of 'boxbuild run'. Each belongs to a workspace, whose ID you choose.`,
		Example: `  boxbuild sandbox create shop --repo api=./api --repo web=./web
  boxbuild sandbox start shop
  boxbuild sandbox attach shop                # ` + agentName + `, which outlives the terminal
  boxbuild sandbox exec -w api shop pytest -q
  boxbuild sandbox destroy shop`,
	}
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	cmd.AddCommand(c.createCommand(), c.startCommand(), c.stopCommand(), c.destroyCommand(),
		c.execCommand(), c.cpCommand(), c.attachCommand(), c.logsCommand(),
		c.inspectCommand(), c.listCommand(), c.eventsCommand(), c.monitorCommand())
	return cmd
}

// with runs fn on the sandboxes.
func (c *sandboxCLI) with(ctx context.Context, fn func(*runtime.Sandboxes) error) error {
	engine, err := c.runtime(ctx)
	if err != nil {
		return err
	}
	return exitIfInvalid(fn(engine.Sandboxes()))
}

// named makes cmd take one ID, and run fn with it.
func (c *sandboxCLI) named(cmd *cobra.Command, fn func(context.Context, *runtime.Sandboxes, string) error) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one ID, the workspace's", cmd.Name())
		}
		return nil
	}
	cmd.ValidArgsFunction = c.completeID
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.with(cmd.Context(), func(boxes *runtime.Sandboxes) error { return fn(cmd.Context(), boxes, args[0]) })
	}
	return cmd
}

func (c *sandboxCLI) completeID(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		_ = c.with(cmd.Context(), func(boxes *runtime.Sandboxes) error {
			all, err := boxes.List(cmd.Context())
			for _, box := range all {
				ids = append(ids, cobra.CompletionWithDesc(box.WorkspaceID, string(box.Status)))
			}
			return err
		})
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

type sandboxJSON struct {
	Version int `json:"version"`
	runtime.Sandbox
}

// printRecord prints the outcome of a change.
func (c *sandboxCLI) printRecord(box runtime.Sandbox) error {
	if c.json {
		return c.printJSON(sandboxJSON{sandboxJSONVersion, box})
	}
	status := string(box.Status)
	if detail := sandboxDetail(box); detail != "" {
		status += " (" + detail + ")"
	}
	return c.printLine(box.WorkspaceID, status)
}

// sandboxDetail says why a sandbox has its status.
func sandboxDetail(box runtime.Sandbox) string {
	if box.Status == runtime.StatusCreating {
		return "ready for its first start"
	}
	return box.Error + box.StopReason
}
