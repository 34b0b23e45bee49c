package cli

import (
	"context"
	"errors"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"boxbuild/runtime"
)

func (c *sandboxCLI) execCommand() *cobra.Command {
	var opts runtime.ExecOptions
	var shared execFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] ID [--] COMMAND...",
		Short: "Run a command in a running sandbox",
		Long: `Run a command in a running sandbox. Input, output, signals and a terminal behave
as for a local command. Flags end at the first word of COMMAND.

With --json the output is captured, up to 16 MiB of each stream, and printed at
the end with the exit code.

The exit code is the command's, or 124 if --timeout ended it, 125 if the sandbox
could not run it, 126 if the command cannot be run, and 127 if it is not found.`,
		Example: `  boxbuild sandbox exec shop bash
  boxbuild sandbox exec -w api shop pytest -q
  boxbuild sandbox exec --timeout 10m shop make test
  boxbuild sandbox exec --json shop git -C api status --short`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     c.completeID,
		Annotations:           map[string]string{flagsAfterID: "true"},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			id, command, err := splitAtID(cmd, args)
			if help, _ := cmd.Flags().GetBool("help"); help {
				return cmd.Help()
			} else if err != nil {
				return err
			} else if len(command) == 0 {
				return usagef("exec takes a command after the ID, as in: boxbuild sandbox exec %s bash", id)
			}
			tty := shared.tty()
			if c.json && tty == nil {
				tty = new(false)
			}
			if err := shared.apply(c.app, &opts, command, tty); err != nil {
				return err
			}
			return c.inside(cmd.Context(), func(ctx context.Context, boxes *runtime.Sandboxes, signals <-chan os.Signal) (runtime.Result, error) {
				opts.Signals = signals
				if c.json {
					return c.execJSON(ctx, boxes, id, opts)
				}
				return boxes.Exec(ctx, id, opts)
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&opts.InRepo, "in-repo", "r", false, "start where attach does: in the one repository, else /workspace")
	flags.Var((*secondsValue)(&opts.Timeout), "timeout", "end the command and all that it started after this time, such as 30s or 10m")
	shared.add(cmd)
	// It is always on, and is accepted for those who are used to docker.
	flags.BoolP("interactive", "i", true, "")
	_ = flags.MarkHidden("interactive")
	return cmd
}

// flagsAfterID is the annotation of a command that uses splitAtID.
const flagsAfterID = "flags-after-id"

// splitAtID takes flags on both sides of the ID, and returns what follows them.
func splitAtID(cmd *cobra.Command, args []string) (id string, rest []string, err error) {
	if len(args) == 0 {
		return "", nil, usagef("%s takes an ID, the workspace's", cmd.Name())
	}
	if err := cmd.Flags().Parse(args[1:]); err != nil {
		return "", nil, usageError{err}
	}
	return args[0], cmd.Flags().Args(), nil
}

// withTerminal describes this terminal, which need not be the one that the
// sandbox was created on.
func withTerminal(env map[string]string) map[string]string {
	all := map[string]string{}
	for _, key := range []string{"TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR"} {
		if value, ok := os.LookupEnv(key); ok {
			all[key] = value
		}
	}
	maps.Copy(all, env)
	return all
}

// inside runs something in a sandbox, leaves signals to it, and exits as it does.
func (c *sandboxCLI) inside(ctx context.Context, run func(context.Context, *runtime.Sandboxes, <-chan os.Signal) (runtime.Result, error)) error {
	engine, err := c.runtime(ctx)
	if err != nil {
		return exitCode(exitNoBox, err)
	}
	result, err := withSignals(ctx, func(ctx context.Context, signals <-chan os.Signal) (runtime.Result, error) {
		return run(ctx, engine.Sandboxes(), signals)
	})
	if errors.Is(err, runtime.ErrTimeout) {
		return exitCode(result.ExitCode, err)
	}
	return exitAs(result, err)
}

func (c *sandboxCLI) execJSON(ctx context.Context, boxes *runtime.Sandboxes, id string, opts runtime.ExecOptions) (runtime.Result, error) {
	out, err := boxes.Output(ctx, id, opts)
	if err != nil && !errors.Is(err, runtime.ErrTimeout) {
		return runtime.Result{}, err
	}
	report := map[string]any{
		"version": sandboxJSONVersion, "exitCode": out.ExitCode, "oomKilled": out.OOMKilled,
		"stdout": string(out.Stdout), "stderr": string(out.Stderr),
	}
	// The output so far often tells why the command ran out of time.
	if err != nil {
		report["error"] = describeError(err)
	}
	return out.Result, errors.Join(err, c.printJSON(report))
}
