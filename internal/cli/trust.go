package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"boxbuild/project"
)

func newTrustCommand(a *app) *cobra.Command {
	var f projectFlag
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Approve boxbuild.toml as it is now",
		Long: `Approve boxbuild.toml, its lock and the files that it names, as they are now,
and show what has changed since the last approval.

They lie in the workspace, where a box may have written them, so no command
obeys them until they are approved. On a terminal each command asks, but not when
you bring back a version that you approved before, as by switching branches. If the
file is gone, this approves the stock box. In a pipeline, set BOXBUILD_TRUST=1.`,
		Example: `  git diff boxbuild.toml && boxbuild trust`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.trust(cmd.Context(), f.file) },
	}
	f.addFile(cmd)
	return cmd
}

func (a *app) trust(ctx context.Context, file string) error {
	show := func(_ context.Context, review project.Review) (bool, error) {
		_, err := io.WriteString(a.stdout, review.Changes)
		return true, err
	}
	opts := project.Options{File: file, Ask: show, Warn: a.note}
	changed, err := project.Approve(ctx, opts)
	if err != nil {
		return err
	}
	if changed {
		a.note("approved")
		return nil
	}
	path, err := project.Find(opts)
	if err == nil {
		a.notef("%s is approved already", path)
	}
	return err
}
