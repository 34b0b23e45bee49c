package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"boxbuild/internal/text"
	"boxbuild/runtime"
)

const (
	listedTime = "2006-01-02 15:04"
	// listedCommand is in characters.
	listedCommand = 60
	unknown       = "?"
)

func printEntries(w io.Writer, entries []*runtime.HistoryEntry, withWorkspace bool) error {
	const workspaceColumn, packageColumn = 8, 9
	rows := [][]string{{"ID", "STARTED", "TOOK", "KIND", "EXIT", "FILES", "HOSTS", "TOKENS", "WORKSPACE", "PACKAGE", "COMMAND"}}
	for _, e := range entries {
		files, tokens := unknown, unknown
		if c := e.Changes; c != nil {
			files = fmt.Sprintf("+%d ~%d -%d", c.Added, c.Modified, c.Deleted)
		}
		if e.Tokens != nil {
			tokens = strconv.FormatInt(e.Tokens.Total(), 10)
		}
		hosts := countHosts(e.Hosts)
		if e.Kind == runtime.HistoryUndo {
			hosts, tokens = "-", "-"
		}
		rows = append(rows, []string{
			e.ID, e.Start.Local().Format(listedTime), took(e.Start, e.End), kindOf(e), outcome(e), files, hosts, tokens,
			cmp.Or(e.Workspace(), "-"), describePackages(e.Packages), shortCommand(e),
		})
	}
	withPackages := slices.ContainsFunc(entries, hasPackages)
	for i := range rows {
		if !withPackages {
			rows[i] = slices.Delete(rows[i], packageColumn, packageColumn+1)
		}
		if !withWorkspace {
			rows[i] = slices.Delete(rows[i], workspaceColumn, workspaceColumn+1)
		}
	}
	return text.Table(w, nil, rows)
}

func took(start, end time.Time) string {
	switch span := end.Sub(start); {
	case end.IsZero():
		return "-"
	case span < 10*time.Second:
		return fmt.Sprintf("%.1fs", span.Seconds())
	default:
		return span.Round(time.Second).String()
	}
}

func kindOf(e *runtime.HistoryEntry) string {
	return strings.TrimSpace(string(e.Kind) + " " + cmp.Or(e.Sandbox, e.Clone, e.Undoes))
}

func outcome(e *runtime.HistoryEntry) string {
	if e.Status != runtime.HistoryEnded {
		return string(e.Status)
	} else if e.ExitCode == nil && e.Error != "" {
		return "error"
	}
	return codeOf(e.ExitCode)
}

func codeOf(code *int) string {
	if code == nil {
		return "-"
	}
	return strconv.Itoa(*code)
}

func countHosts(hosts []runtime.HistoryHost) string {
	if hosts == nil {
		return unknown
	}
	var reached, refused int
	for _, h := range hosts {
		reached, refused = reached+min(1, h.Reached), refused+min(1, h.Refused)
	}
	if refused > 0 {
		return fmt.Sprintf("%d, %d refused", reached, refused)
	}
	return strconv.Itoa(reached)
}

func shortCommand(e *runtime.HistoryEntry) string {
	line := []rune(strings.Join(strings.Fields(text.ShellJoin(e.Command)), " "))
	if len(line) > listedCommand {
		line = append(line[:listedCommand-1], '…')
	}
	if e.ExecCount > 0 {
		return strings.TrimSpace(fmt.Sprintf("%s (%s)", string(line), text.Count(e.ExecCount, "exec")))
	}
	return cmp.Or(string(line), "-")
}

func printEntry(w io.Writer, e *runtime.HistoryEntry) error {
	var fields [][]string
	field := func(name, value string) {
		if value != "" {
			fields = append(fields, []string{name + ":", value})
		}
	}
	const layout = time.DateTime + " -0700"
	field("id", e.ID)
	field("kind", kindOf(e))
	field("user", e.User)
	field("started", e.Start.Local().Format(layout))
	switch e.Status {
	case runtime.HistoryEnded:
		field("ended", e.End.Local().Format(layout)+", after "+took(e.Start, e.End))
	case runtime.HistoryInterrupted:
		field("status", "interrupted: the process that watched it is gone; the next run or sandbox command completes this entry")
	default:
		field("status", string(e.Status))
	}
	for _, f := range e.Folders {
		field(map[bool]string{true: "folder", false: "clone of"}[f.Writable], f.Path)
	}
	field("command", text.ShellJoin(e.Command))
	if e.ExitCode != nil {
		field("exit code", codeOf(e.ExitCode))
	}
	field("error", e.Error)
	field("agent", e.Agent)
	field("image", e.Image)
	field("digest", e.ImageDigest)
	for _, s := range e.Services {
		field("service "+s.Name, s.Image)
	}
	field("network", e.Network)
	if e.Kind != runtime.HistoryUndo {
		field("hosts", describeHosts(e.Hosts))
		field("tokens", describeTokens(e.Tokens))
	}
	if _, err := os.Stat(e.GatewayLog); e.GatewayLog != "" && err != nil {
		field("gateway's log", e.GatewayLog+" (gone)")
	} else {
		field("gateway's log", e.GatewayLog)
	}
	field("files", describeChanges(e))
	if err := text.Table(w, nil, fields); err != nil {
		return err
	}
	for _, rows := range [][][]string{execRows(e), hostRows(e.Hosts), fileRows(e.Changes)} {
		if len(rows) > 1 {
			_, _ = fmt.Fprintln(w) // Writing the table reports any error.
			if err := text.Table(w, nil, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func describeHosts(hosts []runtime.HistoryHost) string {
	switch {
	case hosts == nil:
		return "unknown, since an open network has no gateway"
	case len(hosts) == 0:
		return "none"
	}
	return ""
}

func describeTokens(t *runtime.HistoryTokens) string {
	if t == nil {
		return "unknown, since the model's calls did not go through the gateway"
	} else if t.Total() == 0 {
		return "none through the gateway"
	}
	return fmt.Sprintf("%d: %d input, %d output, %d cache read, %d cache write", t.Total(), t.Input, t.Output, t.CacheRead, t.CacheWrite)
}

func describeChanges(e *runtime.HistoryEntry) string {
	switch c := e.Changes; {
	case c != nil:
		return fmt.Sprintf("%d added, %d modified, %d deleted", c.Added, c.Modified, c.Deleted)
	case len(e.Folders) == 0:
		return "it had no folder of the host"
	case e.Status != runtime.HistoryEnded:
		return "unknown until it has ended"
	}
	return "unknown"
}

func execRows(e *runtime.HistoryEntry) [][]string {
	rows := [][]string{{"EXEC", "TOOK", "EXIT", "COMMAND"}}
	if dropped := e.ExecCount - len(e.Execs); dropped > 0 {
		rows = append(rows, []string{"", "", "", fmt.Sprintf("(%d earlier)", dropped)})
	}
	for _, x := range e.Execs {
		rows = append(rows, []string{x.Start.Local().Format(time.DateTime), took(x.Start, x.End), codeOf(x.ExitCode), text.ShellJoin(x.Command)})
	}
	return rows
}

func hostRows(hosts []runtime.HistoryHost) [][]string {
	rows := [][]string{{"HOST", "REACHED", "REFUSED", "FAILED"}}
	for _, h := range hosts {
		rows = append(rows, []string{h.Host, strconv.Itoa(h.Reached), strconv.Itoa(h.Refused), strconv.Itoa(h.Failed)})
	}
	return rows
}

func fileRows(c *runtime.HistoryChanges) [][]string {
	if c == nil {
		return nil
	}
	rows := [][]string{{"CHANGE", "FILE"}}
	for _, f := range slices.SortedFunc(slices.Values(c.Files), func(a, b runtime.HistoryFile) int { return strings.Compare(a.Path, b.Path) }) {
		rows = append(rows, []string{f.Status, f.Path})
	}
	if rest := c.Total() - len(c.Files); rest > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("(%d more)", rest)})
	}
	return rows
}
