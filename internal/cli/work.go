package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/internal/fault"
	"boxbuild/internal/gc"
	"boxbuild/internal/text"
	"boxbuild/project"
	"boxbuild/runtime"
)

// workJSONVersion is in every JSON object that the work commands print.
// Fields may be added under it. None changes its meaning.
const workJSONVersion = 1

type workJSON struct {
	Version int `json:"version"`
	runtime.Work
	Patch *string          `json:"patch,omitempty"`
	Apply *runtime.Applied `json:"apply,omitempty"`
}

// workCLI is what the work commands share.
type workCLI struct {
	*app
	workspace string
	json      bool
}

func newWorkCommand(a *app) *cobra.Command {
	c := &workCLI{app: a}
	cmd := &cobra.Command{
		Use:   "work",
		Short: "Review, apply or discard what was done in private clones",
		Long: `Review, apply or discard what was done in this repository's private clones,
which 'run --clone NAME' and 'sandbox create --clone' make, and 'work send' in a
cluster.`,
		Example: `  boxbuild run --clone parser
  boxbuild work diff parser
  boxbuild work apply parser
  boxbuild work discard parser`,
	}
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	cmd.PersistentFlags().StringVar(&c.workspace, "workspace", "", "the repository's `DIR` (default: the workspace of run)")
	_ = cmd.MarkPersistentFlagDirname("workspace")
	cmd.AddCommand(c.sendCommand(), c.listCommand(), c.diffCommand(), c.applyCommand(), c.syncCommand(), c.discardCommand())
	return cmd
}

// with runs fn on the clones, with the repository's folder. A folder given by --workspace may no longer exist.
func (c *workCLI) with(ctx context.Context, fn func(clones *runtime.Clones, dir string) error) error {
	dir := c.workspace
	if dir == "" {
		// A folder that cannot be a workspace, such as the home folder, is left for git to reject.
		dir, _ = project.FindWorkspace("")
	}
	gc.SpareMemory()
	clones, err := runtime.OpenClones(ctx, runtime.Options{Warn: c.note})
	if err != nil {
		return err
	}
	defer func() { _ = clones.Close() }()
	return exitIfInvalid(fn(clones, cmp.Or(dir, ".")))
}

// named makes cmd take one NAME, and run fn with it.
func (c *workCLI) named(cmd *cobra.Command, fn func(ctx context.Context, clones *runtime.Clones, dir, name string) error) *cobra.Command {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one NAME, which 'boxbuild work list' shows", cmd.Name())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.with(cmd.Context(), func(clones *runtime.Clones, dir string) error { return fn(cmd.Context(), clones, dir, args[0]) })
	}
	return cmd
}

func (c *workCLI) listCommand() *cobra.Command {
	var everywhere bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the clones, with the size of their changes",
		Example: "  boxbuild work list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.with(cmd.Context(), func(clones *runtime.Clones, dir string) error {
				if everywhere {
					dir = ""
				}
				all, err := clones.List(cmd.Context(), dir)
				if err != nil {
					return err
				}
				return c.printList(all, everywhere)
			})
		},
	}
	cmd.Flags().BoolVarP(&everywhere, "all", "a", false, "list the clones of every repository")
	return cmd
}

func (c *workCLI) printList(all []runtime.Work, everywhere bool) error {
	header := []string{"NAME", "BASE", "CHANGE", "STATUS", "RUNNING"}
	inClusters := slices.ContainsFunc(all, func(w runtime.Work) bool { return w.Namespace != "" })
	if inClusters {
		header = append(header, "CLUSTER")
	}
	if everywhere {
		header = append(header, "REPOSITORY")
	}
	records, rows, said := []workJSON{}, [][]string{}, map[string]bool{}
	for _, w := range all {
		size, running := w.Size(), map[bool]string{true: "yes", false: "no"}[w.Running]
		if w.Error != "" && !c.json {
			size, running = "-", "-"
			// All the clones of an engine that is down have one reason.
			if !said[w.Error] {
				defer c.note(w.Error)
			}
			said[w.Error] = true
		}
		if unappliable := slices.Concat(w.Left, w.Ignored); len(unappliable) > 0 && !c.json {
			defer c.notef("%s also has work that apply does not bring: %s", w.Name, text.Clean(strings.Join(text.Few(unappliable, 3), "; ")))
		}
		base := strings.TrimSpace(fmt.Sprintf("%.7s %s", w.Base, w.Branch))
		records = append(records, workJSON{Version: workJSONVersion, Work: w})
		row := []string{w.Name, base, size, string(w.Status), running}
		if inClusters {
			row = append(row, cmp.Or(clusterName(w.Context, w.Namespace), "-"))
		}
		rows = append(rows, append(row, w.Repository)[:len(header)])
	}
	if c.json {
		return c.printJSON(records)
	} else if len(all) == 0 {
		c.note("there is no clone; 'boxbuild run --clone NAME' makes one")
		return nil
	}
	return text.Table(c.stdout, header, rows)
}

func (c *workCLI) discardCommand() *cobra.Command {
	var opts runtime.DiscardOptions
	cmd := c.named(&cobra.Command{
		Use:   "discard NAME",
		Short: "Remove a clone",
		Long: `Remove a clone, with its agent's history, its caches and its services' data. If it
holds work that was never applied, this asks first.

In a cluster it removes the box's Pods, claims and other exported objects, but no
Secret. It also asks while the box is running there.`,
		Example: "  boxbuild work discard parser",
	}, func(ctx context.Context, clones *runtime.Clones, dir, name string) error {
		err := clones.DiscardAsking(ctx, dir, name, opts, func(unapplied error) bool {
			c.notef("%v", unapplied)
			_, _ = fmt.Fprint(c.stderr, "Discard it permanently? [y/N] ")
			yes, _ := c.answer(ctx)
			return yes
		})
		if errors.Is(err, runtime.ErrUnapplied) {
			_, _ = fmt.Fprintln(c.stderr)
			return fault.Of(runtime.ErrUnapplied, "nothing was changed; --yes discards it without asking")
		} else if err != nil {
			return err
		} else if c.json {
			return c.printJSON(map[string]any{"version": workJSONVersion, "name": name, "discarded": true})
		}
		return c.printLine(name, "discarded")
	})
	cmd.Flags().BoolVarP(&opts.Force, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&opts.Forget, "forget", false, "drop the record of a clone whose engine or cluster is out of reach")
	return cmd
}

// cloneSteps returns the steps of a reset for the clones. A clone with unapplied work is left for 'work discard'.
func (a *app) cloneSteps(ctx context.Context, clones *runtime.Clones, workspace string) (steps []resetStep) {
	// A folder that is not a repository has no clones.
	all, _ := clones.List(ctx, workspace)
	for _, w := range all {
		switch {
		case w.Repository != workspace:
		case w.Namespace != "":
			a.notef("the clone %s stays, because it is in a cluster; 'boxbuild work discard %[1]s' removes it", w.Name)
		case !w.Removable():
			a.notef("the clone %s stays, because its work may exist nowhere else; 'boxbuild work discard %[1]s' removes it", w.Name)
		default:
			steps = append(steps, resetStep{fmt.Sprintf("remove the clone %s, which is %s", w.Name, w.Status), func() error {
				return clones.Discard(ctx, workspace, w.Name, runtime.DiscardOptions{})
			}})
		}
	}
	return steps
}
