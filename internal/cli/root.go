// Package cli is boxbuild's command line. It is the only layer that prints,
// reads flags or decides on an exit code.
package cli

import (
	"os"

	"github.com/spf13/cobra"

	"boxbuild/internal/fault"
	"boxbuild/internal/program"
)

// Main runs one command and returns its exit code.
func Main(args []string, stdin, stdout, stderr *os.File) int {
	a := &app{args: args, stdin: stdin, stdout: stdout, stderr: stderr}
	ctx, stop := a.interruptible()
	defer stop()
	defer a.close()

	root := newRootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(fault.WithNamer(ctx, asFlag))
	code, failure := a.finish(ctx, cmd, err)
	if failure != nil && !a.printedJSON && asksForJSON(cmd, args) {
		a.printFailure(failure)
	}
	return code
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "boxbuild",
		Short: "Build, run and verify a pinned container for the " + agentName + " agent",
		Long: `boxbuild builds a container for a coding agent from pinned, hash-checked inputs,
and runs it with your secrets and the rest of your machine out of reach.`,
		Example: `  boxbuild init             # write this project's boxbuild.toml
  boxbuild run              # the agent, by default ` + agentName + `
  boxbuild run pytest -q    # any other command
  boxbuild undo             # revert what the last run did to your files
  boxbuild verify-pins      # is the image what the pins say?`,
		Version:       program.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetUsageFunc(printUsage)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(
		newImageCommand(a), newRunCommand(a), newShellCommand(a), newVerifyCommand(a), newPinsCommand(a), newSandboxCommand(a),
		newAddCommand(a), newRemoveCommand(a),
		newCheckCommand(a), newDoctorCommand(a), newResetCommand(a), newLogsCommand(a), newCacheCommand(a),
		newInitCommand(a), newWorkCommand(a), newTrustCommand(a), newExportCommand(a), newHistoryCommand(a), newUndoCommand(a),
		newAllowCommand(a), newAuditCommand(a), newGatewayCommand(a),
	)
	markStart(a, root)
	return root
}

// markStart lets finish tell cobra's own complaints, which are all about usage,
// from the errors of a command that ran.
func markStart(a *app, cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.started = true
			return run(cmd, args)
		}
	} else if cmd.HasParent() {
		// cobra answers an unknown word under a group with help and success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		markStart(a, sub)
	}
}
