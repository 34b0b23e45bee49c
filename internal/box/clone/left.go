package clone

import (
	"context"
	_ "embed"
	"io"
	"strings"

	"boxbuild/internal/text"
)

//go:embed inbox/left.py
var leftProgram string

// leftScript defines the shell function 'leftovers SNAPSHOT KNOWN...' for the script that follows it.
func leftScript(from Origin) string {
	return "leftovers() { " + pythonCommand(leftProgram) + " inside " + text.ShellQuote(from.Start) + ` "$@" || echo 'work whatever else it holds, which could not be listed'; }` + "\n"
}

// leftovers classifies the lines of left.py, and drops those whose commit is on one of the host's branches.
func (s *session) leftovers(lines []string) (left, ignored []string) {
	var kinds []string
	for _, line := range lines {
		kind, _, _ := strings.Cut(line, " ")
		kinds = append(kinds, kind)
	}
	saved := s.repo.session(s.ctx).onBranches(kinds...)
	for _, line := range lines {
		switch kind, description, _ := strings.Cut(line, " "); {
		case kind == "ignored":
			ignored = append(ignored, description)
		case !saved[kind]:
			left = append(left, description)
		}
	}
	return left, ignored
}

// ListWorktreesIn writes a line for each of a clone's worktrees that is in another volume and has
// uncommitted files. run must mount those volumes as the subfolders of dir.
func ListWorktreesIn(ctx context.Context, dir string, run Runner, lines io.Writer) error {
	return run(ctx, pythonCommand(leftProgram)+` outside "$1"`, []string{dir}, nil, lines)
}
