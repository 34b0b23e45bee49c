// Package sarif spells an audit's report in SARIF 2.1.0, which code hosts show beside the lock.
//
// The Go library for the format compiles JSON schemas when a program starts, which every
// `boxbuild run` would wait for. So only the tests use it.
package sarif

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"boxbuild/build"
	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
	"boxbuild/internal/lock/lockfile"
	"boxbuild/internal/text"
)

// Options say what the report itself does not.
type Options struct {
	// Version is boxbuild's.
	Version string
	// LockPath is empty for the stock box.
	LockPath string
	// All also gives a result for each finding that the distribution will not fix.
	All bool
}

// An Object is one of SARIF's, to be encoded as JSON.
type Object = map[string]any

// Of returns the log of one audit.
func Of(report *build.AuditReport, opts Options) Object {
	lock := openLock(opts.LockPath)
	rules, results := []Object{}, []Object{}
	ruled, omitted := map[string]bool{}, 0
	for _, f := range report.Findings {
		if f.WillNotFix != "" && !opts.All {
			omitted++
			continue
		}
		if !ruled[f.ID] {
			ruled[f.ID], rules = true, append(rules, rule(f))
		}
		results = append(results, result(f, lock))
	}
	return Object{"version": "2.1.0", "runs": []Object{{
		"tool":        Object{"driver": Object{"name": "boxbuild audit", "version": opts.Version, "rules": rules}},
		"invocations": []Object{{"executionSuccessful": true, "toolExecutionNotifications": notifications(report, omitted)}},
		"results":     results,
	}}}
}

// message escapes what SARIF would read as a link or a placeholder.
func message(format string, args ...any) Object {
	return Object{"text": strings.NewReplacer("[", `\[`, "]", `\]`, "{", "{{", "}", "}}").Replace(text.Clean(fmt.Sprintf(format, args...)))}
}

// scores has a number from each band of the scale by which GitHub sorts.
var scores = map[build.Severity]string{build.Low: "2.0", build.Medium: "5.5", build.High: "8.0", build.Critical: "9.5"}

func rule(f build.Finding) Object {
	properties := Object{"tags": []string{"security"}, "aliases": f.Aliases}
	if score, rated := scores[f.Severity]; rated {
		properties["security-severity"] = score
	}
	return Object{
		"id": f.ID, "shortDescription": message("%s", cmp.Or(f.Summary, f.ID)),
		"helpUri": "https://osv.dev/vulnerability/" + url.PathEscape(f.ID), "properties": properties,
	}
}

func result(f build.Finding, lock lockText) Object {
	var places []string
	for _, pin := range f.Pins {
		places = append(places, pin.String())
	}
	advice, level := "It has no fix.", "note"
	switch {
	case f.Command != "":
		advice, level = fmt.Sprintf("It is fixed in %s: %s", f.Fixed, f.Command), "warning"
	case f.Fixed != "":
		advice = fmt.Sprintf("It is fixed in %s, which only a newer boxbuild can take.", f.Fixed)
	}
	if f.Fails {
		level = "error"
	}
	severity := string(f.Severity)
	if f.Malicious {
		severity = "malicious"
	}
	r := Object{
		"ruleId": f.ID, "level": level, "locations": []Object{lock.locate(f.Pins[0])},
		"message": message("%s %s has %s (%s), in %s. %s", f.Package, f.Version, strings.Join(append([]string{f.ID}, f.Aliases...), ", "), severity, strings.Join(places, "; "), advice),
		// An alert stays the same one when the lock's lines move.
		"partialFingerprints": Object{"boxbuild/v1": strings.Join([]string{f.ID, string(f.Pins[0].Kind), f.Package, f.Version}, " ")},
	}
	if e := f.Exception; e != nil {
		r["suppressions"] = []Object{{"kind": "external", "justification": fmt.Sprintf("until %s: %s", e.Until, e.Reason)}}
	}
	return r
}

// notifications say what a list of results would hide.
func notifications(report *build.AuditReport, omitted int) (list []Object) {
	add := func(level, format string, args ...any) {
		list = append(list, Object{"level": level, "message": message(format, args...)})
	}
	for _, d := range report.Data {
		age := "of unknown age"
		if !d.Newest.IsZero() {
			age = "the newest from " + d.Newest.UTC().Format(time.DateOnly)
		}
		add("note", "%s: %s, %s", d.Ecosystem, text.Count(d.Records, "record"), age)
	}
	if omitted > 0 {
		add("note", "the distribution will not fix %d more", omitted)
	}
	for _, pin := range report.Unchecked {
		add("warning", "%s:%s is unchecked: %s", pin.Kind, pin.Name, pin.Reason)
	}
	for _, e := range report.Expired {
		add("warning", "the exception for %s ended on %s", e.ID, e.Until)
	}
	return list
}

type lockText struct {
	uri   string
	lines []string
}

func openLock(path string) lockText {
	if path == "" {
		return lockText{}
	}
	// Without its text, each result is on the first line.
	content, _ := files.ReadText(path, lockfile.MaxSize)
	path = files.RealFolder(path)
	// A code host takes a file's path from the root of its repository.
	checkout, _ := gitindex.Locate(path)
	if relative, err := filepath.Rel(cmp.Or(checkout, files.RealPath(".")), path); err == nil {
		path = relative
	}
	return lockText{(&url.URL{Path: filepath.ToSlash(path)}).String(), strings.Split(content, "\n")}
}

func (l lockText) locate(pin build.AffectedPin) Object {
	location := Object{"logicalLocations": []Object{{"kind": "package", "name": string(pin.Kind) + ":" + pin.Name}}}
	if l.uri != "" {
		at := slices.IndexFunc(l.lines, func(line string) bool { return strings.Contains(line, pin.SHA256) })
		location["physicalLocation"] = Object{"artifactLocation": Object{"uri": l.uri}, "region": Object{"startLine": max(at, 0) + 1}}
	}
	return location
}
