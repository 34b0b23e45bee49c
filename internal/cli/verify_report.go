package cli

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"boxbuild/internal/text"
	"boxbuild/internal/verify"
	"boxbuild/pins"
)

// The checks of verify-pins, and how each or all of them can end.
const (
	checkLock     = "lock"
	checkGraph    = "graph"
	checkImage    = "image"
	checkUpstream = "upstream"

	statusOK         = "ok"
	statusDrifted    = "drifted"
	statusIncomplete = "incomplete"
	statusSkipped    = "skipped"
)

// rowsPerPin keeps a deleted folder from burying the other findings in the table.
const rowsPerPin = 10

// verifyReport is the JSON of verify-pins. Version changes when a field changes its meaning.
type verifyReport struct {
	Version     int                  `json:"version"`
	Status      string               `json:"status"`
	Box         string               `json:"box"`
	Platform    pins.Platform        `json:"platform,omitempty"`
	Image       *verifiedImage       `json:"image"`
	Checks      []verifyCheck        `json:"checks"`
	Differences []verifyDifference   `json:"differences"`
	Unreachable []verify.Unreachable `json:"unreachable"`
}

type verifiedImage struct {
	Ref        string   `json:"ref"`
	DiffIDs    []string `json:"diffIDs"`
	Compared   int      `json:"compared"`
	Uncompared int      `json:"uncompared"`
}

type verifyCheck struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

type verifyDifference struct {
	Check string `json:"check"`
	verify.Difference
}

func newVerifyReport(box string, platform pins.Platform) *verifyReport {
	return &verifyReport{Version: 1, Box: box, Platform: platform, Differences: []verifyDifference{}, Unreachable: []verify.Unreachable{}}
}

func (r *verifyReport) add(check string, differences ...verify.Difference) {
	// The graphs of two platforms have most faults in common.
	earlier := r.Differences
	for _, d := range differences {
		if row := (verifyDifference{check, d}); check != checkGraph || !slices.Contains(earlier, row) {
			r.Differences = append(r.Differences, row)
		}
	}
}

// checked records a check that ran, and what to say if it found nothing.
func (r *verifyReport) checked(name, detail string) {
	r.Checks = append(r.Checks, verifyCheck{name, statusOK, detail})
}

func (r *verifyReport) skipped(name, reason string) {
	r.Checks = append(r.Checks, verifyCheck{name, statusSkipped, reason})
}

func (r *verifyReport) conclude(requireImage bool) {
	counts := map[string]int{}
	for _, d := range r.Differences {
		counts[d.Check]++
	}
	for i := range r.Checks {
		c := &r.Checks[i]
		if n := counts[c.Name]; n > 0 {
			c.Status, c.Detail = statusDrifted, counted(n, "difference")
		} else if c.Name == checkUpstream && len(r.Unreachable) > 0 {
			c.Status, c.Detail = statusIncomplete, counted(len(r.Unreachable), "pin")+" could not be reached, which is not drift"
		}
	}
	switch {
	case len(r.Differences) > 0:
		r.Status = statusDrifted
	case len(r.Unreachable) > 0 || requireImage && r.Image == nil:
		r.Status = statusIncomplete
	default:
		r.Status = statusOK
	}
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (r *verifyReport) print(w io.Writer) error {
	var out strings.Builder
	table := func(header []string, rows [][]string) {
		if len(rows) > 0 {
			_ = text.Table(&out, header, rows)
			out.WriteString("\n")
		}
	}
	table([]string{"CHECK", "PIN", "WANTED", "FOUND", "PATH"}, r.differenceRows())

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
		if c.Name == checkImage && r.Image != nil {
			c.Detail = r.Image.Ref + ": " + c.Detail
		}
		summary = append(summary, []string{c.Name, c.Status, c.Detail})
	}
	_ = text.Table(&out, nil, summary)
	_, err := io.WriteString(w, out.String())
	return err
}

var longHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{28,52}\b`)

func (r *verifyReport) differenceRows() [][]string {
	type group struct{ check, pin string }
	groupOf := func(d verifyDifference) group {
		if d.Kind == verify.KindApt || d.Kind == verify.KindPython {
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
		switch shown[g]++; {
		case shown[g] <= rowsPerPin:
			wanted, found := longHash.ReplaceAllString(d.Wanted, "$1"), longHash.ReplaceAllString(d.Found, "$1")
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

// shorten keeps one long cell from an image from widening every row.
func shorten(cell string) string {
	const width = 120
	if runes := []rune(cell); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return cell
}
