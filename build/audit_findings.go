package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/osv"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

const statusFailed = "failed"

// failLevels is in rising order.
var failLevels = []Severity{Low, Medium, High, Critical}

// list fills in the findings and the unchecked pins. Pins that are one package, and take
// their fix in one way, share their findings.
func (r *AuditReport) list(subjects []subject, found map[osv.Package][]osv.Vulnerability, exceptions []Exception) {
	type key struct {
		osv.Package
		kind    pins.Kind
		command string
	}
	var keys []key
	groups, checked := map[key][]subject{}, map[UncheckedPin]bool{}
	r.Unchecked, r.Findings = []UncheckedPin{}, []Finding{}
	for _, s := range subjects {
		pin := UncheckedPin{s.Kind, s.Name, s.Version, cmp.Or(s.Unchecked, whyUndecided(found[s.Package]))}
		if pin.Reason == "" {
			checked[pin] = true
		} else if !slices.Contains(r.Unchecked, pin) {
			r.Unchecked = append(r.Unchecked, pin)
		}
		if len(found[s.Package]) == 0 {
			continue
		}
		k := key{s.Package, s.Kind, s.command("0")}
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], s)
	}
	// One pin may be several packages.
	for _, pin := range r.Unchecked {
		delete(checked, UncheckedPin{Kind: pin.Kind, Name: pin.Name, Version: pin.Version})
	}
	r.Checked = len(checked)
	for _, k := range keys {
		r.Findings = append(r.Findings, findingsOf(groups[k], found[k.Package], exceptions)...)
	}
}

func whyUndecided(vulnerabilities []osv.Vulnerability) string {
	var ids []string
	for _, v := range vulnerabilities {
		if v.Undecided {
			ids = append(ids, v.ID)
		}
	}
	if ids == nil {
		return ""
	}
	return "no record says which versions have " + strings.Join(ids, " or ")
}

func findingsOf(group []subject, vulnerabilities []osv.Vulnerability, exceptions []Exception) (findings []Finding) {
	var affected []AffectedPin
	for _, s := range group {
		if !slices.ContainsFunc(affected, func(p AffectedPin) bool { return p.Name == s.Name && p.Version == s.Version && p.Group == s.Group }) {
			affected = append(affected, AffectedPin{s.Kind, s.Name, s.Version, s.Group, s.via, s.SHA256})
		}
	}
	first := group[0]
	var pending []osv.Vulnerability
	for _, v := range vulnerabilities {
		if v.Undecided {
			continue
		}
		f := Finding{
			ID: v.ID, Aliases: append([]string{}, v.Aliases...), Records: v.Records, Summary: v.Summary, Severity: Severity(v.Severity.String()), Malicious: v.Malicious,
			Ecosystem: string(first.Package.Ecosystem), Package: first.Package.Name, Version: first.Package.Version, Pins: affected,
			Fixed: v.Fixed, WillNotFix: v.WillNotFix,
		}
		if v.Fixed != "" {
			f.Command = first.command(v.Fixed)
		}
		if i := slices.IndexFunc(exceptions, func(e Exception) bool { return e.appliesTo(f) }); i >= 0 {
			f.Exception = &exceptions[i]
		} else {
			pending = append(pending, v)
		}
		findings = append(findings, f)
	}
	// A finding is often excepted because its fix cannot be taken, and that must not block the others'.
	forPending, forAll := first.command(osv.FixForAll(pending)), first.command(osv.FixForAll(vulnerabilities))
	for i, f := range findings {
		if f.Command != "" && f.Exception == nil {
			findings[i].CommandForAll = forPending
		} else if f.Command != "" {
			findings[i].CommandForAll = forAll
		}
	}
	return findings
}

// command quotes the version, which comes from a record and is going to be pasted into a shell.
func (s subject) command(version string) string {
	// To --fix, a comma would begin the fix of any other package.
	version, _, _ = strings.Cut(version, ",")
	switch {
	case s.chosen:
		return text.ShellJoin([]string{"boxbuild", "run", "--agent", s.Name + "@" + version})
	case s.Fix == nil:
		return ""
	}
	return text.ShellJoin(append([]string{"boxbuild", "pins", "update"}, s.Fix(version)...))
}

// expire lists the exceptions whose last day is past, and returns the others.
func (r *AuditReport) expire(exceptions []Exception, today string) (current []Exception) {
	r.Expired = []Exception{}
	for _, e := range exceptions {
		if e.Until < today {
			r.Expired = append(r.Expired, e)
		} else {
			current = append(current, e)
		}
	}
	return current
}

// judge applies the threshold, and orders the findings.
func (r *AuditReport) judge(exceptions []Exception) {
	r.Status, r.Unused = statusOK, []Exception{}
	for _, e := range exceptions {
		if !slices.ContainsFunc(r.Findings, e.appliesTo) {
			r.Unused = append(r.Unused, e)
		}
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		grave := f.Severity == Unrated || slices.Index(failLevels, f.Severity) >= slices.Index(failLevels, r.FailOn)
		if f.Fails = f.Malicious || f.Command != "" && f.Exception == nil && grave; f.Fails {
			r.Status = statusFailed
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(a.urgency(), b.urgency()) })
}

func (f Finding) urgency() int {
	switch {
	case f.Malicious:
		return 0
	case f.Command != "":
		return 1
	case f.WillNotFix == "":
		return 2
	}
	return 3
}

func (e Exception) appliesTo(f Finding) bool {
	is := func(id string) bool { return strings.EqualFold(id, e.ID) }
	// A notice's aliases are all that it fixes, and an exception for one of them leaves the others.
	named := is(f.ID) || !osv.IsNotice(f.ID) && slices.ContainsFunc(f.Aliases, is)
	return named && !f.Malicious && (e.Package == "" || strings.EqualFold(e.Package, f.Package) ||
		slices.ContainsFunc(f.Pins, func(p AffectedPin) bool { return strings.EqualFold(p.Name, e.Package) }))
}

var advisoryID = text.Regexp(`^[A-Za-z][A-Za-z0-9_]*-[A-Za-z0-9:._-]{1,100}$`)

// Validate fails unless the exception has an ID, a reason and a last day.
func (e Exception) Validate() error {
	if !advisoryID().MatchString(e.ID) {
		return fmt.Errorf("%.80q is not a finding's ID, such as CVE-2026-1234", e.ID)
	}
	if strings.HasPrefix(strings.ToUpper(e.ID), "MAL-") {
		return errors.New(e.ID + " is a malicious package, which takes no exception: remove it, or move to another version")
	}
	if strings.TrimSpace(e.Reason) == "" {
		return fmt.Errorf("the exception for %s needs a reason, which says why the finding does no harm here", e.ID)
	}
	if _, err := time.Parse(time.DateOnly, e.Until); err != nil {
		return fmt.Errorf("the exception for %s needs its last day as until, written like %s", e.ID, time.Now().AddDate(0, 3, 0).Format(time.DateOnly))
	}
	return nil
}
