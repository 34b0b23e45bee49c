package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"boxbuild/internal/cache"
	"boxbuild/internal/project"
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.file == "none" {
				return usagef("--file none is the stock box, which needs no approval")
			}
			path, err := f.path()
			if err != nil {
				return err
			}
			return a.trust(cmd.Context(), cmp.Or(path, project.FileName))
		},
	}
	f.addFile(cmd)
	return cmd
}

func (a *app) trust(ctx context.Context, path string) error {
	release, err := cache.LockProject(ctx, path, a.note)
	if err != nil {
		return err
	}
	defer release()
	var p *project.Project
	if _, err := os.Lstat(path); err == nil {
		if p, err = project.Read(path); err != nil {
			return err
		}
	}
	r, err := newReview(path, p)
	switch {
	case err != nil:
		return err
	case r.approved && p == nil && !r.record.Remembered():
		return fmt.Errorf("there is no %s to approve; 'boxbuild init' writes one", path)
	case r.approved && p != nil:
		a.notef("%s is approved already", path)
		return nil
	}
	if _, err := io.WriteString(a.stdout, r.changes()); err != nil {
		return err
	}
	if err := r.approve(a); err != nil {
		return err
	}
	a.note("approved")
	return nil
}
