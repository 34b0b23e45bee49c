package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// report prints a Markdown table, and writes every sample as JSON.
func (l *lab) report() {
	processor := "unknown"
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo"))); found != nil {
		processor = string(found[1])
	}
	machine := map[string]string{
		"processor": fmt.Sprintf("%d × %s", runtime.NumCPU(), processor),
		"docker":    l.output(l.docker, "info", "--format", "{{.ServerVersion}} with {{.Driver}}"),
		"buildkitd": l.output("buildkitd", "--version"),
	}
	for _, key := range slices.Sorted(maps.Keys(machine)) {
		fmt.Printf("%s: %s\n", key, machine[key])
	}

	fmt.Println("\n| work | boxbuild | peers | target |\n|---|---|---|---|")
	for _, r := range l.rows {
		var peers, verdicts []string
		for _, who := range slices.Sorted(maps.Keys(r.Results)) {
			if who != ours {
				peers = append(peers, who+" "+r.format(who))
			}
		}
		for _, t := range r.Targets {
			verdicts = append(verdicts, t.judge(r))
		}
		fmt.Printf("| %s | %s | %s | %s |\n", r.Work, r.format(ours), strings.Join(peers, "; "), strings.Join(verdicts, "; "))
	}

	document := map[string]any{"version": 1, "machine": machine, "rows": l.rows}
	check(os.WriteFile(l.json, must(json.MarshalIndent(document, "", "  ")), 0o644))
	log.Printf("wrote %s", l.json)
}

// format is the median, with the smallest and the largest sample.
func (r *row) format(who string) string {
	s := r.Results[who]
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("%.3g %s", s.Median, r.Unit)
	if spread := fmt.Sprintf(" (%.3g–%.3g)", s.Min, s.Max); s.Min != s.Max {
		text += spread
	}
	return text
}

func (t *target) judge(r *row) string {
	own, bound := r.Results[ours].Median, t.Plus
	text := fmt.Sprintf("at most %g %s", t.Plus, r.Unit)
	switch {
	case t.AtLeast:
		text = fmt.Sprintf("at least %g %s", t.Plus, r.Unit)
	case t.Peer != "" && t.Plus != 0:
		bound += r.Results[t.Peer].Median
		text = fmt.Sprintf("%+.3f %s on %s, at most %+g", own-r.Results[t.Peer].Median, r.Unit, t.Peer, t.Plus)
	case t.Peer != "":
		bound = t.Factor * r.Results[t.Peer].Median
		text = fmt.Sprintf("%.2f × %s, at most %g", own/r.Results[t.Peer].Median, t.Peer, t.Factor)
	}
	if t.Met = (own <= bound) != t.AtLeast; !t.Met {
		text += " **missed**"
	}
	return text
}
