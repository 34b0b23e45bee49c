package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"boxbuild/build"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/text"
)

// rowsPerPin keeps a deleted folder from burying the other findings in the table.
const rowsPerPin = 10

func printReport(w io.Writer, r *build.Report) error {
	var out strings.Builder
	table := func(header []string, rows [][]string) {
		if len(rows) > 0 {
			_ = text.Table(&out, header, rows)
			out.WriteString("\n")
		}
	}
	table([]string{"CHECK", "PIN", "WANTED", "FOUND", "PATH"}, differenceRows(r))

	var unreachable [][]string
	for _, u := range r.Unreachable[:min(len(r.Unreachable), rowsPerPin)] {
		unreachable = append(unreachable, []string{u.Pin, u.Reason})
	}
	if more := len(r.Unreachable) - rowsPerPin; more > 0 {
		unreachable = append(unreachable, []string{fmt.Sprintf("and %d more", more), "--json lists all"})
	}
	table([]string{"COULD NOT REACH", "REASON"}, unreachable)

	var summary [][]string
	for _, c := range r.Checks {
		if c.Name == "image" && r.Image != nil {
			c.Detail = r.Image.Ref + ": " + c.Detail
		}
		summary = append(summary, []string{c.Name, c.Status, c.Detail})
	}
	_ = text.Table(&out, nil, summary)
	_, err := io.WriteString(w, out.String())
	return err
}

var longHash = text.Regexp(`\b([0-9a-f]{12})[0-9a-f]{28,52}\b`)

func differenceRows(r *build.Report) [][]string {
	type group struct{ check, pin string }
	groupOf := func(d build.Difference) group {
		if slices.Contains(all.Names(), d.Kind) && d.Pin == strings.ToLower(d.Pin) {
			return group{d.Check, string(d.Kind) + " " + d.Pin}
		}
		return group{d.Check, d.Pin}
	}
	total, shown := map[group]int{}, map[group]int{}
	for _, d := range r.Differences {
		total[groupOf(d)]++
	}
	var rows [][]string
	for _, d := range r.Differences {
		g := groupOf(d)
		shown[g]++
		switch {
		case shown[g] <= rowsPerPin:
			wanted, found := longHash().ReplaceAllString(d.Wanted, "$1"), longHash().ReplaceAllString(d.Found, "$1")
			if wanted == found {
				wanted, found = d.Wanted, d.Found
			}
			rows = append(rows, []string{g.check, shorten(g.pin), shorten(wanted), shorten(found), d.Path})
		case shown[g] == rowsPerPin+1:
			rows = append(rows, []string{g.check, shorten(g.pin), "", "", fmt.Sprintf("and %d more; --json lists all", total[g]-rowsPerPin)})
		}
	}
	return rows
}

// shorten truncates a long cell, which an image can supply, so that it does not widen every row.
func shorten(cell string) string {
	const width = 120
	if runes := []rune(cell); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return cell
}
