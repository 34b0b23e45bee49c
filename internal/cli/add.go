package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/project"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

type editOptions struct {
	projectFlag
	builderFlags
	edit func(*project.Project, project.Entry) (*project.Project, error)
}

func newAddCommand(a *app) *cobra.Command {
	return newEditCommand(a, (*project.Project).Add, &cobra.Command{
		Use:   "add KIND:NAME...",
		Short: "Add packages to the project's box",
		Long: `Add packages to boxbuild.toml and lock them. An entry of the same name is
replaced. The next run builds the box. If one package fails, nothing changes.

KIND is one of ` + strings.Join(project.Lists(), ", ") + ".",
		Example: `  boxbuild add apt:tree apt:strace
  boxbuild add conda:python=3.11 python:pre-commit npm:prettier@3
  boxbuild add apt-components:non-free apt:unrar`,
	})
}

func newRemoveCommand(a *app) *cobra.Command {
	return newEditCommand(a, (*project.Project).Remove, &cobra.Command{
		Use:     "remove KIND:NAME...",
		Short:   "Remove packages from the project's box",
		Long:    "Remove packages from boxbuild.toml, and from the lock with all that only they needed.",
		Example: "  boxbuild remove apt:tree conda:python",
	})
}

func newEditCommand(a *app, edit func(*project.Project, project.Entry) (*project.Project, error), cmd *cobra.Command) *cobra.Command {
	o := editOptions{edit: edit}
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) }
	o.addFile(cmd)
	o.add(cmd)
	return cmd
}

func (o *editOptions) run(ctx context.Context, a *app, args []string) error {
	var entries []project.Entry
	for _, arg := range args {
		entry, err := project.ParseEntry(arg)
		if err != nil {
			return usageError{err}
		}
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	path, err := o.existing(ctx, a)
	if err != nil {
		return err
	} else if path == "" {
		return fmt.Errorf("there is no %s in this folder or above it; `boxbuild init` writes one", project.FileName)
	}
	var report *build.Resolution
	written, err := a.changeProject(ctx, path, func(p *project.Project) (_ *project.Project, err error) {
		for _, entry := range entries {
			if p, err = o.edit(p, entry); err != nil {
				return nil, err
			}
		}
		if report, err = a.resolveProject(ctx, p, o.builderFlags, build.ResolveOptions{}, false); err != nil {
			return nil, fmt.Errorf("%w\nNothing was changed.", err) //nolint:staticcheck // it follows whole sentences
		}
		return p.WithLock(report.Lock), nil
	})
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.note("warning: " + warning)
	}
	for _, line := range summarize(report.Changes, entries) {
		if _, err := fmt.Fprintln(a.stdout, text.Clean(line)); err != nil {
			return err
		}
	}
	if len(written) == 0 {
		a.notef("%s has that already", path)
	} else {
		a.notef("wrote %s", strings.Join(written, " and "))
	}
	return nil
}

// summarize gives a line to each package that was named, and one to each way in
// which the others changed.
func summarize(changes []pins.Change, named []project.Entry) (lines []string) {
	others := map[string][]string{}
	for _, c := range changes {
		sign, version := "~", c.Old+" → "+c.New
		switch {
		case c.Old == "":
			sign, version = "+", c.New
		case c.New == "":
			sign, version = "-", c.Old
		case c.Old == c.New:
			version = c.New + " (" + cmp.Or(c.Note, "changed") + ")"
		}
		pin := string(c.Kind) + ":" + c.Pin
		switch {
		case slices.ContainsFunc(named, func(e project.Entry) bool { return e.List+":"+e.Name == pin }):
			lines = append(lines, sign+" "+pin+" "+version)
		case sign == "~":
			others[sign] = append(others[sign], pin+" "+version)
		default:
			others[sign] = append(others[sign], c.Pin)
		}
	}
	lines = slices.Compact(lines)
	for _, group := range []struct{ sign, title string }{{"+", "also added"}, {"-", "also removed"}, {"~", "also moved"}} {
		if list := text.Few(slices.Compact(others[group.sign]), 6); len(list) > 0 {
			lines = append(lines, group.sign+" "+group.title+": "+strings.Join(list, ", "))
		}
	}
	return lines
}
