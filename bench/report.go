package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

func (l *lab) printMachine() {
	processor := "unknown"
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(must(os.ReadFile("/proc/cpuinfo"))); found != nil {
		processor = string(found[1])
	}
	l.machine = map[string]string{
		"processor": fmt.Sprintf("%d × %s", runtime.NumCPU(), processor),
		"docker":    l.output(l.docker, "info", "--format", "{{.ServerVersion}} with {{.Driver}}"),
		"buildkitd": l.output("buildkitd", "--version"),
	}
	if l.docker28 {
		l.machine["docker28"] = l.output(newDockerRoot+"/sbin/dockerd", "--version")
	}
	for _, key := range slices.Sorted(maps.Keys(l.machine)) {
		fmt.Printf("%s: %s\n", key, l.machine[key])
	}
}

// printTable prints rows as Markdown.
func printTable(title string, rows []*row) {
	columns := []string{"work", ours, "peers", "target"}
	both := slices.ContainsFunc(rows, func(r *row) bool { return r.Docker28 != nil })
	if both {
		columns = slices.Insert(columns, 1, ours+" in Docker 28", "peers", "target")
	}
	line := func(cells []string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }
	fmt.Printf("\n## %s\n\n", title)
	line(columns)
	line(slices.Repeat([]string{"---"}, len(columns)))
	for _, r := range rows {
		cells := r.cells()
		if both {
			cells = append(r.Docker28.cells(), cells...)
		}
		line(append([]string{r.Work}, cells...))
	}
}

func (r *row) cells() []string {
	if r == nil {
		return make([]string, 3)
	}
	var peers, verdicts []string
	for _, who := range slices.Sorted(maps.Keys(r.Results)) {
		if who != ours {
			peers = append(peers, who+" "+r.format(who))
		}
	}
	for i := range r.Targets {
		verdicts = append(verdicts, r.Targets[i].judge(r))
	}
	if r.Error != "" {
		verdicts = []string{"**failed**"}
	}
	return []string{r.format(ours), strings.Join(peers, "; "), strings.Join(verdicts, "; ")}
}

func (l *lab) writeJSON() {
	document := map[string]any{"version": 1, "machine": l.machine, "rows": l.rows}
	check(os.WriteFile(l.json, must(json.MarshalIndent(document, "", "  ")), 0o644))
}

// format is the median, with the smallest and the largest sample.
func (r *row) format(who string) string {
	s := r.Results[who]
	if s == nil {
		return ""
	}
	text := figure(s.Median) + " " + r.Unit
	if s.Min != s.Max {
		text += fmt.Sprintf(" (%s–%s)", figure(s.Min), figure(s.Max))
	}
	return text
}

// figure has three digits, or all that come before the point.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func (t *target) judge(r *row) string {
	if r.Error != "" || r.Results[ours] == nil || t.Peer != "" && r.Results[t.Peer] == nil {
		return "**not measured**"
	}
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
		text = fmt.Sprintf("%s × %s, at most %g", figure(own/r.Results[t.Peer].Median), t.Peer, t.Factor)
	}
	t.Met = (own <= bound) != t.AtLeast
	if !t.Met {
		text += " **missed**"
	}
	return text
}
