package cli

import (
	"fmt"
	"io"
	"strings"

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

It reads the manifests, lock files and workspaces of Python, Node, Go, Rust,
Maven, Gradle and Ruby, in subfolders too; version files such as .nvmrc,
.tool-versions and mise.toml; Compose's Postgres and Redis; devcontainer.json;
and .pre-commit-config.yaml. From those it writes toolchains, services, private
folders and setup steps, and it lists the files that it did not use.

Nothing in them can widen the box's access. No file is ever replaced, and inside
another project this needs --nested.`,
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
		if t.TooNew != "" {
			line += fmt.Sprintf(" (%s is under the minimum age; 'boxbuild add conda:%s==%[1]s' takes it now)", t.TooNew, t.Package)
		}
		lines = append(lines, line)
	}
	for _, t := range found.Tools {
		lines = append(lines, fmt.Sprintf("%s, from %s", t.Package, t.Source))
	}
	if len(found.Private) > 0 {
		lines = append(lines, "the box has its own "+text.Some(found.Private)+", and leaves yours alone")
	}
	var steps []string
	for _, step := range found.Setup {
		if step.Dir != "." {
			step.Run += " (in " + step.Dir + ")"
		}
		steps = append(steps, step.Run)
	}
	return "Wrote boxbuild.toml and boxbuild.lock; commit both.\n" + indented(append(lines, found.Notes...)) +
		section("The first run sets the project up, in the box:", steps) +
		section("Not used:", unusedLines(found.Unused)) + "Next: boxbuild run\n"
}

// unusedLines has a line for each reason.
func unusedLines(unused []project.UnusedFile) (lines []string) {
	var byReason text.Groups
	for _, u := range unused {
		byReason.Add(u.Reason, u.File)
	}
	for reason, names := range byReason.All() {
		lines = append(lines, text.Some(names)+": "+reason)
	}
	return lines
}

func section(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return heading + "\n" + indented(lines)
}

func indented(lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString("  " + text.Clean(line) + "\n")
	}
	return b.String()
}
