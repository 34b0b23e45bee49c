package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

func newExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the box for Kubernetes or for an editor",
		Long: `Write the box that 'boxbuild run' would start, for another program to start. Each
export takes run's flags, holds no key, and says what it cannot enforce.`,
	}
	cmd.AddCommand(newKubernetesCommand(a), newDevcontainerCommand(a))
	return cmd
}

// addExportFlags declares run's flags, as an export takes them.
func addExportFlags(cmd *cobra.Command, box *boxFlags, secretsFrom string) {
	box.add(cmd)
	// An export is a file, so it gets no env file's values.
	box.Ignore = []string{"HostOptions.ProjectEnvFile"}
	cmd.Flags().Lookup("env").Usage = "set `KEY=VALUE` in the box, or take KEY from " + secretsFrom
	_ = errors.Join(cmd.Flags().MarkHidden("env-file"), cmd.Flags().MarkHidden("expendable"))
}

// takeSecrets takes each bare KEY out of -e, so that its value is never read.
func (f *boxFlags) takeSecrets() (names []string, err error) {
	if len(f.Host.EnvFiles) > 0 {
		return nil, usagef("--env-file would write the file's values into the export; name each variable with -e KEY")
	}
	var assignments []string
	for _, arg := range f.Host.Env {
		if arg == "" || strings.ContainsAny(arg, "= \t\r\n") {
			assignments = append(assignments, arg)
		} else {
			names = append(names, arg)
		}
	}
	f.Host.Env = assignments
	return names, nil
}

// reportLines has no line break inside a line, so each can be a comment.
func reportLines(r runtime.ExportReport, p *project.Project) []string {
	if name := p.Setting("env-file"); name != "" {
		r.Gaps = append(r.Gaps, "the values of the env-file "+name+" are not written; name each variable with -e KEY")
	}
	lines := []string{"What differs from 'boxbuild run':"}
	for _, gap := range r.Gaps {
		lines = append(lines, "  - "+text.Clean(gap))
	}
	lines = append(lines, "To use it:")
	for _, step := range r.Steps {
		lines = append(lines, "  "+text.Clean(step))
	}
	return lines
}
