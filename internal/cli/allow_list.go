package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

func (o *allowOptions) list(ctx context.Context, a *app) error {
	engine, err := a.runtime(ctx)
	if err != nil {
		return err
	}
	refusals, boxes, err := engine.Refusals(ctx, o.chosen())
	if err != nil {
		return err
	}
	asks := !o.json && a.canAsk(a.stdout)
	switch {
	case o.save && !asks:
		return usagef("--save needs an entry, or a terminal on which to pick one")
	case o.json:
		return a.printJSON(map[string]any{"version": allowJSONVersion, "boxes": boxes, "refusals": refusals})
	case len(boxes) == 0:
		a.note("no box has run in this project; name a sandbox with --sandbox ID")
		return nil
	}
	// A sandbox that was named takes entries while it is stopped.
	live := boxes[0].Running || o.sandbox != ""
	var names []string
	for _, box := range boxes {
		names = append(names, boxName(box))
		if box.Network != runtime.NetworkAllowlist {
			a.note(whyNoAllowlist(box))
		}
	}
	where := text.Some(names)
	if !live {
		where += ", the last that ran here"
	}
	if len(refusals) == 0 {
		a.notef("nothing is refused in %s", where)
		return nil
	}
	a.notef("refused in %s:", where)
	if err := text.Table(a.stdout, []string{"#", "COUNT", "ENTRY", "WHY"}, refusalRows(refusals)); err != nil {
		return err
	}
	switch {
	case !slices.ContainsFunc(refusals, func(r runtime.Refusal) bool { return len(r.Allow) > 0 }):
	case !live && !o.save:
		a.notef("to allow one in the next boxes, run: %s --save ENTRY", o.command())
	case !asks:
		a.notef("to allow one, run: %s ENTRY", o.command())
	default:
		entries, err := a.pick(ctx, refusals)
		if err != nil || len(entries) == 0 {
			return err
		}
		return o.allow(ctx, a, entries)
	}
	return nil
}

// refusalRows gives no number to what no entry would admit.
func refusalRows(refusals []runtime.Refusal) (rows [][]string) {
	for i, r := range refusals {
		number, entry := strconv.Itoa(i+1), text.ShellJoin(r.Allow)
		if len(r.Allow) == 0 {
			number, entry = "-", "-"
		}
		rows = append(rows, []string{number, strconv.Itoa(r.Count), entry, r.Reason})
	}
	return rows
}

// pick asks which refusals to allow, and for each port that is not known.
func (a *app) pick(ctx context.Context, refusals []runtime.Refusal) (entries []string, err error) {
	_, _ = fmt.Fprint(a.stdout, "Allow which? Give their numbers, or Enter for none: ")
	line, _ := a.reply(ctx)
	for _, word := range text.List(line) {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 || n > len(refusals) || len(refusals[n-1].Allow) == 0 {
			return nil, fmt.Errorf("%.40q is not a number in the list, so nothing was allowed", word)
		}
		for _, entry := range refusals[n-1].Allow {
			if host, unknown := strings.CutSuffix(entry, runtime.UnknownPort); unknown {
				_, _ = fmt.Fprintf(a.stdout, "Which port of %s? Enter for 80 and 443: ", text.Clean(host))
				port, answered := a.reply(ctx)
				if !answered {
					return nil, context.Cause(ctx)
				}
				entry = strings.TrimSuffix(host+":"+port, ":")
			}
			if !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
	}
	return entries, context.Cause(ctx)
}
