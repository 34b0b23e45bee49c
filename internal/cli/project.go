package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"boxbuild/project"
)

// projectFlag finds a team's boxbuild.toml.
type projectFlag struct {
	file string
	// dir is the command's --workspace.
	dir string

	once   sync.Once
	opened *project.Project
	err    error
}

func (f *projectFlag) addFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "file", "", "the project's `FILE`, or none for the stock box (default: the nearest "+project.FileName+", here or above)")
	_ = cmd.MarkFlagFilename("file", "toml")
}

// projectOptions ask for approval if there is a terminal to ask on.
func (f *projectFlag) projectOptions(a *app) (opts project.Options, err error) {
	opts = project.Options{Workspace: f.dir, File: f.file, Warn: a.note}
	if a.canAsk(a.stderr) {
		opts.Ask = a.askApproval
	}
	opts.Trust, err = boolVariable("BOXBUILD_TRUST")
	if err != nil {
		if path, _ := project.Find(opts); path == "" {
			return opts, nil // The stock box has no use for the variable.
		}
	}
	return opts, err
}

func (a *app) askApproval(ctx context.Context, review project.Review) (bool, error) {
	_, _ = fmt.Fprintf(a.stderr, "boxbuild: %s.\n%sApprove? [y/N] ", review.Problem, review.Changes)
	yes, _ := a.answer(ctx)
	return yes, nil
}

// project opens it once, so that a command sees one state of it throughout.
func (f *projectFlag) project(ctx context.Context, a *app) (*project.Project, error) {
	f.once.Do(func() {
		var opts project.Options
		opts, f.err = f.projectOptions(a)
		if f.err == nil {
			f.opened, f.err = project.Open(ctx, opts)
		}
	})
	return f.opened, f.err
}
