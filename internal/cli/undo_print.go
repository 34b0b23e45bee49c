package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// maxUndoLines limits a list whose lines need no individual decision.
const maxUndoLines = 40

// printUndoPlan lists every change that would overwrite a later one. It shortens the other lists unless all is set.
func printUndoPlan(w io.Writer, plan *runtime.UndoPlan, all bool) error {
	entry := plan.Entry
	var out strings.Builder
	line := func(format string, args ...any) { out.WriteString(text.Clean(fmt.Sprintf(format, args...)) + "\n") }
	line("%s %s, from %s: %.200s", entry.Kind, entry.ID, entry.Start.Local().Format(listedTime), cmp.Or(strings.Join(entry.Command, " "), entry.Sandbox, entry.Workspace()))
	if len(plan.Changes) == 0 {
		line("Everything that it changed is already back in its earlier state.")
	} else if entry.Status == runtime.HistoryRunning {
		line("It has not ended, so your own changes since its start are in this list too.")
	}
	for _, section := range []struct {
		obstacle runtime.UndoObstacle
		title    string
		complete bool
	}{
		{"", "This will", all},
		{runtime.UndoLater, "These have changes that may be yours, which an undo would overwrite", true},
		{runtime.UndoNotKept, "The checkpoint had no room for these, and cannot", all},
	} {
		var lines []string
		for _, change := range plan.Changes {
			if change.Obstacle == section.obstacle {
				lines = append(lines, describeUndo(change))
			}
		}
		if len(lines) > 0 {
			line("%s", section.title)
		}
		if !section.complete && len(lines) > maxUndoLines {
			lines = append(lines[:maxUndoLines], fmt.Sprintf("and %d more, which --dry-run lists", len(lines)-maxUndoLines))
		}
		for _, described := range lines {
			line("  %s", described)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func describeUndo(change runtime.UndoChange) string {
	described := fmt.Sprintf("%-9s %s", change.Action, shownPath(change))
	if change.Detail != "" {
		return described + " (" + change.Detail + ")"
	} else if change.Files > 0 {
		return described + " (" + text.Count(change.Files, "file") + ")"
	}
	return described
}

// shownPath returns a change's path as the user would type it.
func shownPath(change runtime.UndoChange) string {
	path := change.Path
	if here, err := currentFolder(); err == nil {
		if relative, err := filepath.Rel(here, path); err == nil && len(relative) < len(path) {
			path = relative
		}
	}
	if change.Folder {
		return path + string(os.PathSeparator)
	}
	return path
}

var currentFolder = sync.OnceValues(func() (string, error) { return files.CurrentOr("") })
