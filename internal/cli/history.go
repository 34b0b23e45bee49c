package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

const defaultHistoryLimit = 20

type historyOptions struct {
	workspace, sandbox, since string
	with                      []string
	all, json                 bool
	limit                     int
}

func newHistoryCommand(a *app) *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history [ID]",
		Short: "Show what ran here, and what it changed and reached",
		Long: `List this project's runs, clones and sandboxes, newest last. With an ID, or a
prefix of one, show that entry in full. This needs no engine.

--with lists the boxes whose image held a package, even if that image is gone:
from apt (also by its source package), conda, Python or npm, the agent, or a
service's image. A KIND: may come first, as for 'add', or agent: or service:.
The version 5.6 covers 5.6.1, and Debian's needs no epoch or revision. What the
image only lists for setup.sh, such as a stack, is marked (listed). Boxes whose
packages are not known are counted, and --json lists them with packagesUnknown.

It does not cover what a box installed for itself, such as the project's own
node_modules or venv, nor a program from [files], nor code that is compiled or
bundled into a package.`,
		Example:           "  boxbuild history\n  boxbuild history --since yesterday --all\n  boxbuild history 3fa9 --json\n  boxbuild history --all --with chalk@5.6.1,python:requests",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := runtime.OpenHistory(runtime.Options{Warn: a.note})
			if err != nil {
				return err
			} else if len(args) == 1 && o.with != nil {
				return usagef("--with takes no ID; separate packages with commas, and write a version as NAME@VERSION")
			} else if len(args) == 1 {
				return o.show(cmd.Context(), a, h, args[0])
			}
			if !cmd.Flags().Changed("limit") && (o.since != "" || o.with != nil || o.json) {
				o.limit = 0
			}
			return o.list(a, h)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.workspace, "workspace", "", "the project's `DIR` (default: the current folder)")
	_ = cmd.MarkFlagDirname("workspace")
	flags.StringVar(&o.sandbox, "sandbox", "", "list the entries of the sandbox `ID`, from any folder")
	flags.BoolVarP(&o.all, "all", "a", false, "list the entries of every project")
	flags.StringVar(&o.since, "since", "", "list what ran since `WHEN`: 90m, 2d, today, yesterday, or a date such as 2027-01-31")
	flags.StringArrayVar(&o.with, "with", nil, "list the boxes that held the package `NAME[@VERSION]`; repeat it, or use commas, for any of several")
	flags.IntVarP(&o.limit, "limit", "n", defaultHistoryLimit, "list the last `N`; 0, --since, --with and --json list all")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("all", "workspace")
	return cmd
}

func (o *historyOptions) show(ctx context.Context, a *app, h *runtime.History, id string) error {
	entry, err := h.Get(ctx, id)
	switch {
	case err != nil:
		return exitIfInvalid(err)
	case o.json:
		return a.printJSON(entry)
	}
	return printEntry(a.stdout, entry)
}

func (o *historyOptions) list(a *app, h *runtime.History) error {
	since, err := parseSince(o.since, time.Now())
	if err != nil {
		return err
	} else if o.limit < 0 {
		return usagef("--limit takes a number of entries, or 0 for all")
	}
	opts := runtime.HistoryOptions{Dir: o.workspace, Sandbox: o.sandbox, Since: since}
	if !o.all && o.sandbox == "" {
		opts.Dir = cmp.Or(opts.Dir, ".")
	}
	if opts.With = text.List(strings.Join(o.with, ",")); o.with != nil && len(opts.With) == 0 {
		return usagef("--with takes a package, as in --with chalk@5.6.1")
	}
	found, err := h.Search(opts)
	switch {
	case err != nil:
		return exitIfInvalid(err)
	case o.with != nil:
		return o.search(a, opts, found)
	}
	defer o.noteLimit(a, len(found.Entries))
	entries := o.last(found.Entries)
	switch {
	case o.json:
		return a.printJSON(append([]*runtime.HistoryEntry{}, entries...))
	case len(entries) > 0:
		return printEntries(a.stdout, entries, opts.Dir == "")
	case opts.Dir != "":
		a.note("the history has nothing for this folder; --all lists every project's")
	default:
		a.note("the history has no such entries")
	}
	return nil
}

func (o *historyOptions) last(entries []*runtime.HistoryEntry) []*runtime.HistoryEntry {
	return entries[max(0, len(entries)-cmp.Or(o.limit, len(entries))):]
}

func (o *historyOptions) noteLimit(a *app, count int) {
	if o.limit > 0 && count > o.limit {
		a.notef("these are the last %d of %d; --limit 0 lists all", o.limit, count)
	}
}

// parseSince interprets days and dates in the time zone of now.
func parseSince(when string, now time.Time) (time.Time, error) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch when {
	case "":
		return time.Time{}, nil
	case "today":
		return today, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), nil
	}
	if number, ok := strings.CutSuffix(when, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	if ago, err := time.ParseDuration(when); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, listedTime, time.DateTime, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, when, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("--since cannot read %.40q; give a span such as 90m or 2d, today, yesterday, or a date such as 2027-01-31", when)
}
