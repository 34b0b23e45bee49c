package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"boxbuild/build"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// auditPrinter writes a report for people. What there is to do stands first, and the verdict last.
type auditPrinter struct {
	*build.AuditReport
	all bool
	// stock says that there is no project.
	stock bool
	out   strings.Builder
}

func (p *auditPrinter) linef(format string, args ...any) {
	p.out.WriteString(text.Clean(fmt.Sprintf(format, args...)) + "\n")
}

func (p *auditPrinter) print(w io.Writer) error {
	var malicious, fixable, excepted, unfixed, refused []build.Finding
	for _, f := range p.Findings {
		switch {
		case f.Malicious:
			malicious = append(malicious, f)
		case f.Exception != nil:
			excepted = append(excepted, f)
		case f.Command != "":
			fixable = append(fixable, f)
		case f.WillNotFix == "":
			unfixed = append(unfixed, f)
		default:
			refused = append(refused, f)
		}
	}
	p.section("Malicious", malicious)
	if len(malicious) > 0 {
		p.linef("Remove or replace each. `boxbuild history --all --with NAME@VERSION` lists the runs that had it.")
		p.linef("")
	}
	p.section("With a fix", fixable)
	if p.stock && len(fixable) > 0 {
		p.linef("These are the stock box's pins. Run `boxbuild init` first, for a lock of your own.")
		p.linef("")
	}
	p.section("With no fix to take yet", unfixed)
	p.section("Excepted", excepted)
	if p.all {
		p.section("Not to be fixed by the distribution", refused)
	} else if len(refused) > 0 {
		p.linef("The distribution will not fix %d more (%s); --all lists them.", len(refused), tally(refused, func(f build.Finding) string { return f.WillNotFix }))
	}
	p.exceptions()
	p.unchecked()
	p.data()
	p.verdict(len(fixable))
	_, err := io.WriteString(w, p.out.String())
	return err
}

func (p *auditPrinter) section(title string, findings []build.Finding) {
	if len(findings) == 0 {
		return
	}
	p.linef("%s:", title)
	for len(findings) > 0 {
		first := findings[0]
		n := slices.IndexFunc(findings, func(f build.Finding) bool {
			return f.Package != first.Package || f.Version != first.Version || f.Pins[0].SHA256 != first.Pins[0].SHA256
		})
		if n < 0 {
			n = len(findings)
		}
		p.onePackage(findings[:n])
		findings = findings[n:]
	}
	p.linef("")
}

func (p *auditPrinter) onePackage(findings []build.Finding) {
	first := findings[0]
	var places []string
	for _, pin := range first.Pins {
		places = append(places, pin.String())
	}
	p.linef("  %s %s, in %s", first.Package, first.Version, strings.Join(p.few(places, 3), "; "))
	// A distribution always has some hundreds that await their fix.
	if !p.all && first.Pins[0].Kind == pins.KindApt && first.Fixed == "" && !first.Malicious && first.Exception == nil {
		var ids []string
		for _, f := range findings {
			ids = append(ids, f.ID)
		}
		p.linef("    %s: %s", tally(findings, func(f build.Finding) string { return string(f.Severity) }), strings.Join(text.Few(ids, 3), ", "))
		return
	}
	for _, f := range findings {
		aliases, state := "", "no fix"
		if len(f.Aliases) > 0 {
			aliases = " (" + strings.Join(p.few(f.Aliases, 4), ", ") + ")"
		}
		if f.Fixed != "" {
			state = "fixed in " + f.Fixed
		}
		p.linef("    %-8s  %s%s, %s", f.Severity, f.ID, aliases, cmp.Or(f.WillNotFix, state))
		if f.Summary != "" {
			p.linef("    %-8s  %s", "", f.Summary)
		}
		if e := f.Exception; e != nil {
			p.linef("    %-8s  excepted until %s: %s", "", e.Until, e.Reason)
		}
	}
	if i := slices.IndexFunc(findings, func(f build.Finding) bool { return f.Fixed != "" }); i >= 0 && findings[i].Command != "" {
		p.linef("    fix: %s", findings[i].CommandForAll)
	} else if i >= 0 {
		p.linef("    boxbuild pins this itself, so only a newer boxbuild can take the fix")
	}
}

func (p *auditPrinter) few(list []string, n int) []string {
	if p.all {
		return list
	}
	return text.Few(list, n)
}

// tally counts findings by a word, as in "2 high, 1 low".
func tally(findings []build.Finding, word func(build.Finding) string) string {
	var groups text.Groups
	for _, f := range findings {
		groups.Add(word(f), f.ID)
	}
	var counts []string
	for w, ids := range groups.All() {
		counts = append(counts, fmt.Sprint(len(ids), " ", w))
	}
	return strings.Join(counts, ", ")
}

func (p *auditPrinter) exceptions() {
	for _, e := range p.Expired {
		p.linef("The exception for %s ended on %s.", e.ID, e.Until)
	}
	for _, e := range p.Unused {
		p.linef("The exception for %s applies to no finding.", e.ID)
	}
}

func (p *auditPrinter) unchecked() {
	if len(p.Unchecked) == 0 {
		return
	}
	p.linef("Unchecked:")
	var groups text.Groups
	for _, pin := range p.Unchecked {
		groups.Add(string(pin.Kind)+":"+pin.Reason, pin.Name)
	}
	for group, names := range groups.All() {
		kind, reason, _ := strings.Cut(group, ":")
		p.linef("  %s (%s): %s", text.Count(len(names), kind+" pin"), reason, strings.Join(names, ", "))
	}
}

func (p *auditPrinter) data() {
	ago := func(t time.Time) string { return strings.ToLower(units.HumanDuration(max(0, time.Since(t)))) + " ago" }
	p.linef("Data:")
	for _, d := range p.Data {
		line := fmt.Sprintf("  %s: %s, ", d.Ecosystem, text.Count(d.Records, "record"))
		if d.Newest.IsZero() {
			line += "of unknown age"
		} else {
			line += fmt.Sprintf("the newest from %s (%s)", d.Newest.UTC().Format(time.DateOnly), ago(d.Newest))
		}
		if !d.Fetched.IsZero() {
			line += ", downloaded " + ago(d.Fetched)
		}
		p.linef("%s", line)
	}
}

func (p *auditPrinter) verdict(fixable int) {
	var platforms []string
	for _, platform := range p.Platforms {
		platforms = append(platforms, string(platform))
	}
	failing := 0
	for _, f := range p.Findings {
		if f.Fails {
			failing++
		}
	}
	p.linef("%s: %s on %s has %s, %d with a fix to take, %d failing at --fail-on %s. %s checked, %d unchecked.",
		p.Status, p.Box, strings.Join(platforms, " and "), text.Count(len(p.Findings), "finding"), fixable, failing, p.FailOn, text.Count(p.Checked, "pin"), len(p.Unchecked))
}
