package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

func newExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the box for Kubernetes or for an editor",
		Long: `Write the box that 'boxbuild run' would start, with its gateway, for another
program to start. Each export takes run's flags, and holds no key. It fails if it
cannot keep a restriction, unless --accept names that loss.`,
	}
	cmd.AddCommand(newKubernetesCommand(a), newSecretCommand(a), newDevcontainerCommand(a), newStartDevcontainerCommand(a))
	return cmd
}

// addExportFlags declares run's flags. env is the help for -e, whose values no export writes.
func addExportFlags(cmd *cobra.Command, box *boxFlags, env string) {
	box.add(cmd)
	cmd.Flags().Lookup("env").Usage = env
}

func addAcceptFlag(cmd *cobra.Command, into *[]runtime.Loss, losses ...runtime.Loss) {
	var names []string
	for _, loss := range losses {
		names = append(names, string(loss))
	}
	cmd.Flags().Func("accept", "do without the restriction `LOSS`: "+strings.Join(names, " or "), func(loss string) error {
		*into = append(*into, runtime.Loss(loss))
		return nil
	})
	completeWith(cmd, "accept", names...)
}

// bareVariables returns each KEY that -e gives no value. The exported box gets it even if this machine has none.
func (f *boxFlags) bareVariables() (names []string) {
	for _, arg := range f.Host.Env {
		if !strings.Contains(arg, "=") {
			names = append(names, arg)
		}
	}
	return names
}

// reportLines has no line break inside a line, so each can be a comment.
func reportLines(r runtime.ExportReport) (lines []string) {
	if len(r.Gaps) > 0 {
		lines = append(lines, "What differs from 'boxbuild run':")
	}
	for _, gap := range r.Gaps {
		lines = append(lines, "  - "+text.Clean(gap))
	}
	lines = append(lines, "To use it:")
	for _, step := range r.Steps {
		lines = append(lines, "  "+text.Clean(step))
	}
	return lines
}
