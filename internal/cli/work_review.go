package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/terminal"
	"boxbuild/internal/files"
	"boxbuild/internal/text"
	"boxbuild/runtime"
)

// maxJSONPatch bounds the one patch that is held in memory.
const maxJSONPatch = 64 << 20

func (c *workCLI) diffCommand() *cobra.Command {
	var stat, all bool
	cmd := c.named(&cobra.Command{
		Use:   "diff NAME",
		Short: "Show what apply would bring from a clone",
		Long: `Show what a clone has changed, committed or not, that no earlier apply has brought to
the current branch. Files that the host would run are pointed out, and control
characters are written as escapes.`,
		Example: "  boxbuild work diff parser\n  boxbuild work diff parser --stat",
	}, func(ctx context.Context, clones *runtime.Clones, dir, name string) (err error) {
		answer := workJSON{Version: workJSONVersion}
		patch := func(r io.Reader) error {
			return showPatch(c.stdout, r, terminal.Is(c.stdout) && os.Getenv("NO_COLOR") == "")
		}
		if stat {
			patch = nil
		} else if c.json {
			patch = func(r io.Reader) error {
				var shown strings.Builder
				if err := showPatch(&shown, files.Limit(r, maxJSONPatch), false); err != nil {
					return fmt.Errorf("the patch is %w for JSON; add --stat, or leave out --json", err)
				}
				answer.Patch = new(shown.String())
				return nil
			}
		}
		diff := clones.Diff
		if all {
			diff = clones.DiffAll
		}
		if answer.Work, err = diff(ctx, dir, name, patch); err != nil {
			return err
		}
		defer c.printWarnings(answer.Work, "would run")
		if c.json {
			return c.printJSON(answer)
		} else if stat || answer.FilesChanged == 0 {
			return c.printStat(answer.Work)
		}
		return nil
	})
	cmd.Flags().BoolVar(&stat, "stat", false, "list the changed files instead of the patch")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "include what earlier applies have brought")
	return cmd
}

// lineColors is keyed by the first character of a line.
var lineColors = map[byte]string{'+': "32", '-': "31", '@': "36", 'd': "1"}

// showPatch copies a patch so that a terminal acts on nothing in it but tabs and line breaks.
func showPatch(w io.Writer, patch io.Reader, color bool) error {
	out, lines := bufio.NewWriter(w), bufio.NewReader(patch)
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		cells := strings.Split(line[:len(line)-1], "\t")
		for i, cell := range cells {
			cells[i] = text.Clean(cell)
		}
		shown := strings.Join(cells, "\t")
		if code := lineColors[line[0]]; color && code != "" {
			shown = "\x1b[" + code + "m" + shown + "\x1b[m"
		}
		if _, err := out.WriteString(shown + "\n"); err != nil {
			return err
		}
	}
}

func (c *workCLI) printStat(w runtime.Work) error {
	var rows [][]string
	for _, f := range w.Files {
		size := fmt.Sprintf("+%d -%d", f.Insertions, f.Deletions)
		if f.Binary {
			size = "binary"
		}
		rows = append(rows, []string{f.Status, f.Path, size})
	}
	if err := text.Table(c.stdout, nil, rows); err != nil {
		return err
	}
	return c.printLine(w.Name, w.Size())
}

// printWarnings is called last, where a long patch cannot push it off the screen.
func (c *workCLI) printWarnings(w runtime.Work, runs string) {
	var lines string
	for _, f := range w.Files {
		if f.HostRuns != "" {
			lines += "\n  " + text.Clean(f.Path) + ": " + f.HostRuns
		}
	}
	if lines != "" {
		c.notef("read these with care, since this machine %s them:%s", runs, lines)
	}
	if len(w.Left) > 0 {
		c.notef("the clone also has work that apply does not bring: %s. To include it, merge or add it there", text.Clean(strings.Join(w.Left, ", ")))
	}
	if len(w.Ignored) > 0 {
		c.notef("apply does not bring what git ignores in the clone: %s. To include it, use 'git add --force' there", text.Clean(strings.Join(w.Ignored, ", ")))
	}
	if w.Dropped {
		c.notef("no branch still has all that was applied earlier; 'boxbuild work diff %s --all' shows that too, and 'apply --all' brings it again. What a sync has since taken out is only in the clone's 'git log'", w.Name)
	}
	if w.Running {
		c.note("a box is still running on the clone, so there may be more to come")
	}
}

func (c *workCLI) applyCommand() *cobra.Command {
	var opts runtime.ApplyOptions
	cmd := c.named(&cobra.Command{
		Use:   "apply NAME",
		Short: "Bring a clone's work onto the current branch, or a new one",
		Long: `Change the current branch by what 'work diff' shows: the clone's new commits, and one
more with what it left uncommitted. The clone stays. No hook runs, and uncommitted work
that the clone has not seen is never overwritten. A conflict leaves git's usual markers,
and the exit code 1.`,
		Example: "  boxbuild work apply parser\n  boxbuild work apply parser --branch agent/parser",
	}, func(ctx context.Context, clones *runtime.Clones, dir, name string) error {
		w, applied, err := clones.Apply(ctx, dir, name, opts)
		if err != nil {
			return err
		}
		if c.json {
			err = c.printJSON(workJSON{Version: workJSONVersion, Work: w, Apply: &applied})
		} else {
			err = c.printLine(name, describeApply(w, applied))
		}
		c.printWarnings(w, "may run")
		if err == nil && applied.Outcome == runtime.OutcomeConflict {
			err = fmt.Errorf("resolve the markers, 'git add' those files and 'git commit'; or cancel with 'git merge --abort', and let the agent resolve it after 'boxbuild work sync %s'", name)
		}
		return err
	})
	cmd.Flags().StringVarP(&opts.Branch, "branch", "b", "", "put the work on the new branch `NAME`, and change no file")
	cmd.Flags().BoolVarP(&opts.All, "all", "a", false, "also bring back what you have dropped of earlier applies")
	return cmd
}

func describeApply(w runtime.Work, applied runtime.Applied) string {
	switch applied.Outcome {
	case runtime.OutcomeUpToDate:
		if w.Dropped {
			return "nothing is new since the last apply"
		}
		return applied.Branch + " has all of it already"
	case runtime.OutcomeConflict:
		return fmt.Sprintf("merging into %s left conflicts in %s", applied.Branch, strings.Join(applied.Conflicts, ", "))
	case runtime.OutcomeNewBranch:
		return fmt.Sprintf("on the new branch %s, at %.7s (%s)", applied.Branch, applied.Commit, w.Size())
	}
	return fmt.Sprintf("applied to %s, now at %.7s (%s)", applied.Branch, applied.Commit, w.Size())
}
