package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/files"
	"boxbuild/internal/gc"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

type undoOptions struct {
	runtime.UndoOptions
	dryRun, yes, overwrite, json bool
}

func newUndoCommand(a *app) *cobra.Command {
	var o undoOptions
	cmd := &cobra.Command{
		Use:   "undo [ID] [flags] [-- PATH...]",
		Short: "Revert what a box did to your files",
		Long: `Restore the files, refs, stash and index that a box changed to their earlier state.
The default is the last run or sandbox that changed something here, or at a PATH;
'boxbuild history' lists the others. It shows what it will do, and asks. An undo is
in the history too, so a second undo reverts it.

A file that has changed again since is named, and asked about separately. With
--yes it stays, unless you pass --overwrite. If anything stays, the exit code is 1.`,
		Example:               "  boxbuild undo\n  boxbuild undo --dry-run\n  boxbuild undo 3fa9 -- data/app.db",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, o.Paths = args[:dash], args[dash:]
			}
			switch {
			case len(args) > 1:
				return usagef("undo takes one ID; put -- before the paths")
			case slices.Contains(args, "") || slices.Contains(o.Paths, "") || cmd.ArgsLenAtDash() >= 0 && len(o.Paths) == 0:
				// An empty variable in a script must not widen the undo.
				return usagef("an ID or a path is empty")
			case o.json && !o.yes && !o.dryRun:
				return usagef("--json cannot ask; add --yes or --dry-run")
			case len(args) == 1:
				o.ID = args[0]
			}
			return o.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Dir, "workspace", "", "the project's `DIR`, where each PATH starts (default: the current folder)")
	_ = cmd.MarkFlagDirname("workspace")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only list everything that would change")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&o.overwrite, "overwrite", false, "also revert the files that have changed since")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *undoOptions) run(ctx context.Context, a *app) error {
	gc.SpareMemory()
	plan, err := o.plan(ctx, a)
	if err != nil {
		return err
	}
	report := undoReport{Version: 1, Undoes: plan.Entry.ID, Changes: append([]runtime.UndoChange{}, plan.Changes...)}
	if !o.json {
		err = printUndoPlan(a.stdout, plan, o.dryRun)
	}
	if err == nil && !o.dryRun && len(plan.Changes) > 0 {
		var agreed bool
		agreed, err = o.ask(ctx, a, plan.Changes)
		if agreed {
			report.UndoResult, err = plan.Apply(ctx, o.overwrite)
		}
	}
	if o.json && err == nil {
		report.Left = append([]runtime.UndoChange{}, report.Left...)
		err = a.printJSON(report)
	}
	if err != nil {
		return err
	}
	return report.conclude(a)
}

// plan needs the engine only for a box whose end was not seen.
func (o *undoOptions) plan(ctx context.Context, a *app) (*runtime.UndoPlan, error) {
	history, err := runtime.OpenHistory(runtime.Options{Warn: a.note})
	if err != nil {
		return nil, err
	}
	plan, err := history.PlanUndo(ctx, o.UndoOptions)
	if errors.Is(err, runtime.ErrNotFound) && o.ID != "" && files.Exists(o.ID) {
		return nil, usagef("%s is not an ID; for that path, write 'boxbuild undo -- %s'", o.ID, text.ShellQuote(o.ID))
	} else if err != nil || plan.Entry.Status != runtime.HistoryInterrupted || o.dryRun {
		return plan, err
	}
	engine, err := a.runtime(ctx)
	if err != nil {
		a.notef("cannot find out when the box ended, so every file counts as changed since then: %v", err)
		return plan, nil
	}
	return engine.PlanUndo(ctx, o.UndoOptions)
}

// ask asks for confirmation, and sets o.overwrite if the user agrees to that too.
func (o *undoOptions) ask(ctx context.Context, a *app, changes []runtime.UndoChange) (agreed bool, err error) {
	var plain, later int
	for _, change := range changes {
		if change.Obstacle == runtime.UndoLater && !o.overwrite {
			later++
		} else if change.Obstacle != runtime.UndoNotKept {
			plain++
		}
	}
	if o.yes || plain+later == 0 {
		return true, nil
	}
	if plain > 0 {
		agreed, err = a.confirm(ctx, "Go ahead?")
		if !agreed {
			return false, err
		}
	}
	if later > 0 {
		question := fmt.Sprintf("Overwrite the later changes to %s?", text.Count(later, "path"))
		if plain == 0 {
			o.overwrite, err = a.confirm(ctx, question)
			return o.overwrite, err
		}
		// No answer counts as no.
		_, _ = fmt.Fprint(a.stdout, question, " [y/N] ")
		o.overwrite, _ = a.answer(ctx)
	}
	return true, context.Cause(ctx)
}

type undoReport struct {
	Version int                  `json:"version"`
	Undoes  string               `json:"undoes"`
	Changes []runtime.UndoChange `json:"changes"`
	runtime.UndoResult
}

func (r undoReport) conclude(a *app) error {
	if r.ID != "" {
		done := "undone"
		if len(r.Left) > 0 {
			done = "partly undone"
		}
		a.notef("%s; 'boxbuild undo %s' reverts this", done, r.ID)
	}
	if len(r.Left) == 0 {
		return nil
	}
	var lines []string
	for _, change := range r.Left {
		lines = append(lines, text.Clean("  "+shownPath(change)+": "+cmp.Or(string(change.Obstacle), change.Detail)))
	}
	message := "these stay as they are:\n" + strings.Join(text.Few(lines, maxUndoLines), "\n")
	if slices.ContainsFunc(r.Left, func(c runtime.UndoChange) bool { return c.Obstacle == runtime.UndoLater }) {
		message += "\n'boxbuild undo " + r.Undoes + " --overwrite' also reverts what has changed since"
	}
	return errors.New(message)
}
