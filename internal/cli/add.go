package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/text"
	"boxbuild/pins"
	"boxbuild/project"
)

type editOptions struct {
	projectFlag
	builderFlags
	edit editFunc
}

// editFunc is project.Add or project.Remove.
type editFunc func(context.Context, *build.Client, project.Options, ...string) (project.Edit, error)

func newAddCommand(a *app) *cobra.Command {
	return newEditCommand(a, project.Add, &cobra.Command{
		Use:   "add KIND:NAME...",
		Short: "Add packages to the project's box",
		Long: `Add packages to boxbuild.toml and lock them. An entry of the same name is
replaced. The next run builds the box. If one package fails, nothing changes.

A Python, npm or conda release is taken only once it is three days old, unless
you give its exact version. The key min-age in boxbuild.toml sets another age.

KIND is one of ` + strings.Join(project.PackageKinds(), ", ") + ".",
		Example: `  boxbuild add apt:tree apt:strace
  boxbuild add conda:python=3.11 python:pre-commit npm:prettier@3
  boxbuild add apt-components:non-free apt:unrar`,
	})
}

func newRemoveCommand(a *app) *cobra.Command {
	return newEditCommand(a, project.Remove, &cobra.Command{
		Use:     "remove KIND:NAME...",
		Short:   "Remove packages from the project's box",
		Long:    "Remove packages from boxbuild.toml, and from the lock with all that only they needed.",
		Example: "  boxbuild remove apt:tree conda:python",
	})
}

func newEditCommand(a *app, edit editFunc, cmd *cobra.Command) *cobra.Command {
	o := editOptions{edit: edit}
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) }
	o.addFile(cmd)
	o.add(cmd)
	return cmd
}

func (o *editOptions) run(ctx context.Context, a *app, args []string) error {
	opts, err := o.projectOptions(a)
	if err != nil {
		return err
	}
	client := o.newClient(a, false)
	defer func() { _ = client.Close() }()
	edit, err := o.edit(ctx, client, opts, args...)
	if err != nil {
		return err
	}
	for _, warning := range edit.Resolution.Warnings {
		a.note("warning: " + warning)
	}
	for _, line := range summarize(edit.Resolution.Changes, edit.Named) {
		if _, err := fmt.Fprintln(a.stdout, text.Clean(line)); err != nil {
			return err
		}
	}
	a.noteTooNew(edit.Resolution, updateInProject)
	if len(edit.Written) == 0 {
		a.notef("%s has that already", edit.Path)
	} else {
		a.notef("wrote %s", strings.Join(edit.Written, " and "))
	}
	return nil
}

// summarize gives a line to each package that was named, and one to each way in
// which the others changed.
func summarize(changes []pins.Change, named []string) (lines []string) {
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
		case slices.Contains(named, pin):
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
