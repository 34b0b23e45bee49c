package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/runtime"
)

func (c *workCLI) syncCommand() *cobra.Command {
	return c.named(&cobra.Command{
		Use:   "sync NAME",
		Short: "Bring the current branch into a clone",
		Long: `Merge what the current branch has committed into a clone, so that its agent can go on
from there or resolve a conflict. What the clone had uncommitted is committed first.
Hidden files are left out. A conflict leaves git's usual markers in the clone, and the
exit code 1.`,
		Example: "  boxbuild work sync parser",
	}, func(ctx context.Context, clones *runtime.Clones, dir, name string) error {
		synced, err := clones.Sync(ctx, dir, name)
		if err != nil {
			return err
		}
		if c.json {
			err = c.printJSON(map[string]any{"version": workJSONVersion, "name": name, "sync": synced})
		} else {
			err = c.printLine(name, describeSync(synced))
		}
		if err == nil && synced.Outcome == runtime.OutcomeConflict {
			err = fmt.Errorf("resolve those conflicts in the clone, as in 'boxbuild run --clone %s' or in its Pod, and then apply it", name)
		}
		return err
	})
}

func describeSync(synced runtime.Synced) string {
	branch := cmp.Or(synced.Branch, "HEAD")
	switch synced.Outcome {
	case runtime.OutcomeUpToDate:
		return "has all of " + branch + " already"
	case runtime.OutcomeConflict:
		return fmt.Sprintf("merging %s into the clone left conflicts in %s", branch, strings.Join(synced.Conflicts, ", "))
	}
	return fmt.Sprintf("merged %s, at %.7s, into the clone", branch, synced.Commit)
}
