package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/project"
)

func newInitCommand(a *app) *cobra.Command {
	var builder builderFlags
	var nested bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write boxbuild.toml from what the project already says, and lock it",
		Long: `Write boxbuild.toml and boxbuild.lock in the current folder, and approve them.

Toolchains come from .python-version, pyproject.toml, .nvmrc, .node-version,
package.json, go.mod, rust-toolchain.toml, .java-version, .ruby-version and
.tool-versions. No file is ever replaced, and inside another project this needs
--nested.`,
		Example: `  boxbuild init
  git add boxbuild.toml boxbuild.lock`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client := builder.newClient(a, false)
			defer func() { _ = client.Close() }()
			found, err := project.Init(cmd.Context(), client, project.InitOptions{Nested: nested, Warn: a.note})
			if err == nil {
				_, err = io.WriteString(a.stdout, initSummary(found))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&nested, "nested", false, "make a project inside another")
	builder.add(cmd)
	return cmd
}

func initSummary(found project.Findings) string {
	var lines []string
	for _, t := range found.Toolchains {
		line := fmt.Sprintf("%s %s, from %s", t.Package, t.Version, t.Source)
		if t.Unavailable != "" {
			line += fmt.Sprintf(" (the nearest: conda-forge has no %s)", t.Unavailable)
		}
		lines = append(lines, line)
	}
	lines = append(lines, found.Notes...)

	summary := "Wrote boxbuild.toml and boxbuild.lock; commit both.\n"
	for _, line := range lines {
		summary += "  " + text.Clean(line) + "\n"
	}
	return summary + "Next: boxbuild run\n"
}
