package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/lock"
	"boxbuild/internal/lock/golock"
	"boxbuild/internal/text"
	"boxbuild/pins"
	"boxbuild/project"
)

// How `pins update` is run, with a %s for its arguments.
const (
	updateInProject  = "boxbuild pins update %s"
	updateInCheckout = "make pins ARGS='%s'"
)

type pinsUpdateOptions struct {
	build.ResolveOptions
	projectFlag
	builderFlags
	// checkout is --dir.
	checkout    string
	fixes       []string
	stock, json bool
}

func newPinsUpdateCommand(a *app) *cobra.Command {
	var o pinsUpdateOptions
	cmd := &cobra.Command{
		Use:   "update " + pinKindsUsage(),
		Short: "Lock what the declaration changed, or move a kind of pin forward",
		Long: `With no argument, lock what has changed in boxbuild.toml and leave every other
pin where it is. A kind of pin that is named moves to the newest that its index
has. The changes are printed as a Markdown table. A lock with merge markers is
repaired.

A Python, npm or conda release, or an agent, is taken only once it is three days
old, unless it is declared exactly. The key min-age in boxbuild.toml sets
another age. --fix raises one package to a version, whatever its age, wherever
the box has an older one, and rewrites an exact version that is in the way. Its
KIND is python, npm, conda or agent.

With no boxbuild.toml this locks pins/declaration.go, in a checkout of boxbuild.
It must then be that checkout's own binary, which 'make pins' compiles and runs.
--dry-run works with any binary.`,
		Example: `  boxbuild pins update              # after an edit of boxbuild.toml
  boxbuild pins update apt python   # take the newest of both
  boxbuild pins update --stock      # after an upgrade of boxbuild
  boxbuild pins update --dry-run    # what is newer, of every kind?
  boxbuild pins update --fix python:urllib3@2.6.0,npm:@babel/core@7.26.10`,
		ValidArgs: pinKindNames(),
		RunE:      func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	o.addFile(cmd)
	o.add(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.stock, "stock", false, "in a project, take the stock box of this boxbuild instead of the locked one")
	flags.StringArrayVar(&o.fixes, "fix", nil, "lock `KIND:NAME@VERSION` or later, however new it is (repeatable, or with commas)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "only show what is newer: of the named kinds, or else of all")
	flags.StringVar(&o.checkout, "dir", "", "the pins `FOLDER` to write (default: that of the checkout around the current folder)")
	flags.StringSliceVar(&o.OnBase, "box", nil, "also lock the .debs of the box `NAME`, which needs its base image and its snapshot archive; with apt, move those two forward")
	flags.BoolVar(&o.json, "json", false, "print the changes as JSON")
	completeWith(cmd, "box", "ubuntu-24.04")
	return cmd
}

func (o *pinsUpdateOptions) run(ctx context.Context, a *app, args []string) (err error) {
	if o.Move, err = parsePinKinds(args); err != nil {
		return err
	}
	if o.Fixes, err = parseFixes(o.fixes); err != nil {
		return err
	}
	if o.DryRun && o.Move == nil && o.Fixes == nil && !o.stock {
		o.Move, o.Tolerant = all.Names(), true
	}
	declaration, command := "the lock", updateInProject
	report, written, err := o.updateProject(ctx, a)
	if errors.Is(err, project.ErrNoFile) {
		if o.stock {
			return usagef("--stock is for a project, and there is no %s here", project.FileName)
		}
		declaration, command = "pins/declaration.go", updateInCheckout
		report, written, err = o.updateCheckout(ctx, a)
	}
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.note("warning: " + warning)
	}
	if o.json {
		return a.printJSON(struct {
			Version int `json:"version"`
			*build.Resolution
			Written []string `json:"written"`
		}{1, report, append([]string{}, written...)})
	}
	if err := printPinChanges(a.stdout, report.Changes); err != nil {
		return err
	}
	for _, held := range report.Held {
		a.notef("%s %s is available, but %s holds it at %s", held.Pin, held.New, declaration, held.Old)
	}
	a.noteTooNew(report, command)
	switch {
	case len(written) > 0:
		a.notef("wrote %s", strings.Join(written, ", "))
	case len(report.Changes) > 0 && o.Fixes != nil:
		a.note("nothing was written; run this without --dry-run to take the fixes")
	case len(report.Changes) > 0:
		a.notef("nothing was written; `%s` moves a kind forward", fmt.Sprintf(command, "KIND"))
	case o.Fixes != nil:
		a.note("the lock has those versions, or later ones, already")
	case len(report.TooNew) > 0:
		a.note("found nothing newer that is old enough")
	case o.Move != nil:
		a.note("found nothing newer")
	default:
		a.note("the locks match the declaration")
	}
	return nil
}

// parseFixes splits at commas itself: the flag package would read an empty argument as no fix at all.
func parseFixes(args []string) (fixes []pins.Fix, err error) {
	for _, arg := range args {
		for item := range strings.SplitSeq(arg, ",") {
			fix, err := kind.ParseFix(item)
			if err != nil {
				return nil, usagef("--fix: %v", err)
			}
			fixes = append(fixes, fix)
		}
	}
	return fixes, nil
}

func (a *app) noteTooNew(r *build.Resolution, command string) {
	if note := lock.TooNewNote(r.Lock.Declaration, r.TooNew, r.MinAge, command); note != "" {
		a.note(note)
	}
}

func (o *pinsUpdateOptions) updateProject(ctx context.Context, a *app) (report *build.Resolution, written []string, err error) {
	if o.checkout != "" {
		return nil, nil, project.ErrNoFile
	}
	opts, err := o.projectOptions(a)
	if err != nil {
		return nil, nil, err
	}
	client := o.newClient(a, false)
	defer func() { _ = client.Close() }()
	edit, err := project.Update(ctx, client, opts, project.UpdateOptions{Resolve: o.ResolveOptions, Stock: o.stock})
	return edit.Resolution, edit.Written, err
}

func (o *pinsUpdateOptions) updateCheckout(ctx context.Context, a *app) (report *build.Resolution, written []string, err error) {
	if o.checkout == "" {
		here, err := os.Getwd()
		if err != nil {
			return nil, nil, err
		}
		if o.checkout, err = golock.FindDir(here); err != nil && !o.DryRun {
			return nil, nil, err
		}
	}
	checkout := golock.Compiled(o.checkout)
	if o.checkout != "" {
		if err := checkout.Verify(); err != nil {
			return nil, nil, err
		}
	}
	o.From, o.Source = checkout.Lock, checkout.Source
	report, err = build.New(build.Options{Builder: o.builder, Notify: a.note}).Resolve(ctx, checkout.Declared, o.ResolveOptions)
	if err == nil && !o.DryRun {
		written, err = checkout.Write(report.Lock)
	}
	return report, written, err
}

// printPinChanges writes a table that reads well both in a terminal and as Markdown.
func printPinChanges(w io.Writer, changes []pins.Change) error {
	if len(changes) == 0 {
		return nil
	}
	rows := [][]string{{"kind", "pin", "old → new", "note"}, {"---", "---", "---", "---"}}
	for _, c := range changes {
		var notes []string
		if c.Security {
			notes = append(notes, "**security**")
		}
		if c.Note != "" {
			notes = append(notes, c.Note)
		}
		if len(c.On) > 0 {
			notes = append(notes, "on "+strings.Join(c.On, " and "))
		}
		// Backticks keep Markdown from reading a "~" of a Debian version.
		change := fmt.Sprintf("`%s` → `%s`", cmp.Or(c.Old, "none"), cmp.Or(c.New, "none"))
		rows = append(rows, []string{string(c.Kind), c.Pin, strings.ReplaceAll(change, "`none`", "none"), strings.Join(notes, ", ")})
	}
	for i, row := range rows {
		for j, cell := range row {
			row[j] = "| " + strings.ReplaceAll(cell, "|", `\|`)
		}
		rows[i] = append(row, "|")
	}
	return text.Table(w, nil, rows)
}
