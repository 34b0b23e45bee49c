package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/fetch"
	"boxbuild/internal/lockfile"
	"boxbuild/internal/relock"
	"boxbuild/internal/text"
)

type pinsUpdateOptions struct {
	relock.Options
	dir  string
	json bool
}

func newPinsUpdateCommand(a *app) *cobra.Command {
	var o pinsUpdateOptions
	cmd := &cobra.Command{
		Use:   "update " + pinKindsUsage(),
		Short: "Lock what the declaration changed, or move a kind of pin forward",
		Long: `With no argument, lock what has changed in pins/declaration.go and leave every
other pin where it is. A kind of pin that is named moves to the newest that its
index has. The changes are printed as a Markdown table.

The pins are compiled in, so this must be the checkout's own binary: 'make pins'
compiles it and runs this command. --dry-run works with any binary.`,
		Example: `  make pins                         # after an edit of pins/declaration.go
  make pins ARGS='apt python'       # take the newest of both
  boxbuild pins update --dry-run    # what is newer, of every kind?`,
		ValidArgs: pinKindNames(),
		RunE:      func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "only show what is newer: of the named kinds, or else of all")
	flags.StringVar(&o.dir, "dir", "", "the pins `FOLDER` to write (default: that of the checkout around the current folder)")
	flags.StringSliceVar(&o.Boxes, "box", nil, "also write down the .debs of the box `NAME`, which needs its base image and its snapshot archive")
	flags.BoolVar(&o.json, "json", false, "print the changes as JSON")
	completeWith(cmd, "box", "ubuntu-24.04")
	return cmd
}

func (o *pinsUpdateOptions) run(ctx context.Context, a *app, args []string) (err error) {
	if o.Move, err = parsePinKinds(args); err != nil {
		return err
	}
	if o.DryRun && o.Move == nil {
		o.Move, o.Tolerant = lockfile.Kinds, true
	}
	if o.dir == "" {
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		if o.dir, err = relock.FindDir(here); err != nil && !o.DryRun {
			return err
		}
	}
	fetcher, err := fetch.New(fetch.Options{Warn: a.note})
	if err != nil {
		return err
	}
	report, err := relock.Update(ctx, relock.Env{Fetcher: fetcher, Notify: a.note}, relock.Compiled(o.dir), o.Options)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.note("warning: " + warning)
	}
	if o.json {
		return a.printJSON(struct {
			Version int `json:"version"`
			*relock.Report
		}{1, report})
	}
	if err := printPinChanges(a.stdout, report.Changes); err != nil {
		return err
	}
	for _, held := range report.Held {
		a.notef("%s %s is out, but pins/declaration.go holds it at %s", held.Pin, held.New, held.Old)
	}
	switch {
	case len(report.Written) > 0:
		a.notef("wrote %s", strings.Join(report.Written, ", "))
	case len(report.Changes) > 0:
		a.note("nothing was written; `make pins ARGS=KIND` moves a kind forward")
	case o.Move != nil:
		a.note("found nothing newer to take")
	default:
		a.note("the locks match the declaration")
	}
	return nil
}

// printPinChanges writes a table that reads well both in a terminal and as Markdown.
func printPinChanges(w io.Writer, changes []relock.Change) error {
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
