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
func (r *AuditReport) list(subjects []subject, found map[osv.Package][]osv.Vulnerability) {
	type key struct {
		osv.Package
		kind    pins.Kind
		command string
	}
	var keys []key
	groups, checked := map[key][]subject{}, map[UncheckedPin]bool{}
	r.Unchecked, r.Findings = []UncheckedPin{}, []Finding{}
	for _, s := range subjects {
		pin := UncheckedPin{s.Kind, s.Name, s.Version, s.Unchecked}
		if s.Unchecked != "" {
			if !slices.Contains(r.Unchecked, pin) {
				r.Unchecked = append(r.Unchecked, pin)
			}
			continue
		}
		checked[pin] = true
		if k := (key{s.Package, s.Kind, s.command("0")}); len(found[s.Package]) > 0 {
			if groups[k] == nil {
				keys = append(keys, k)
			}
			groups[k] = append(groups[k], s)
		}
	}
	r.Checked = len(checked)
	for _, k := range keys {
		r.Findings = append(r.Findings, findingsOf(groups[k], found[k.Package])...)
	}
}

func findingsOf(group []subject, vulnerabilities []osv.Vulnerability) (findings []Finding) {
	var affected []AffectedPin
	for _, s := range group {
		if !slices.ContainsFunc(affected, func(p AffectedPin) bool { return p.Name == s.Name && p.Version == s.Version && p.Group == s.Group }) {
			affected = append(affected, AffectedPin{s.Kind, s.Name, s.Version, s.Group, s.via, s.SHA256})
		}
	}
	first, highest := group[0], ""
	for _, v := range vulnerabilities {
		if v.Fixed != "" && (highest == "" || first.Package.Ecosystem.Later(v.Fixed, highest)) {
			highest = v.Fixed
		}
	}
	for _, v := range vulnerabilities {
		f := Finding{
			ID: v.ID, Aliases: append([]string{}, v.Aliases...), Records: v.Records, Summary: v.Summary, Severity: Severity(v.Severity.String()), Malicious: v.Malicious,
			Ecosystem: string(first.Package.Ecosystem), Package: first.Package.Name, Version: first.Package.Version, Pins: affected,
			Fixed: v.Fixed, WillNotFix: v.WillNotFix,
		}
		if v.Fixed != "" {
			f.Command, f.CommandForAll = first.command(v.Fixed), first.command(highest)
		}
		findings = append(findings, f)
	}
	return findings
}

// command quotes the version, which comes from a record and is going to be pasted into a shell.
func (s subject) command(version string) string {
	switch {
	case s.chosen:
		return text.ShellJoin([]string{"boxbuild", "run", "--agent", s.Name + "@" + version})
	case s.Fix == nil:
		return ""
	}
	return text.ShellJoin(append([]string{"boxbuild", "pins", "update"}, s.Fix(version)...))
}

// judge applies the exceptions and the threshold, and orders the findings.
func (r *AuditReport) judge(exceptions []Exception, today string) {
	r.Status, r.Expired, r.Unused = statusOK, []Exception{}, []Exception{}
	for _, e := range exceptions {
		if e.Until < today {
			r.Expired = append(r.Expired, e)
			continue
		}
		used := false
		for i, f := range r.Findings {
			if e.appliesTo(f) {
				r.Findings[i].Exception, used = &e, true
			}
		}
		if !used {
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
	return slices.Index([]bool{f.Malicious, f.Command != "", f.WillNotFix == "", true}, true)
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
