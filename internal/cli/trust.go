package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"boxbuild/internal/box/terminal"
	"boxbuild/internal/cache"
	"boxbuild/internal/project"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/text"
)

func newTrustCommand(a *app) *cobra.Command {
	var f projectFlag
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Approve boxbuild.toml as it is now",
		Long: `Approve boxbuild.toml, its lock and the files that it names, as they are now,
and show what has changed since the last approval.

They lie in the workspace, where a box may have written them, so no command
obeys them until they are approved. On a terminal each command asks. If the file
is gone, this approves the stock box. In a pipeline, set BOXBUILD_TRUST=1.`,
		Example: `  git diff boxbuild.toml && boxbuild trust`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.file == "none" {
				return usagef("--file none is the stock box, which needs no approval")
			}
			return a.trust(cmd.Context(), cmp.Or(f.file, project.FileName))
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
	case r.holds() && p == nil:
		return fmt.Errorf("there is no %s to approve; 'boxbuild init' writes one", path)
	case r.holds():
		a.notef("%s is approved already", path)
		return nil
	}
	if _, err := io.WriteString(a.stdout, r.changes()); err != nil {
		return err
	}
	if err := r.approve(); err != nil {
		return err
	}
	a.note("approved")
	return nil
}

// A review holds a project, or the lack of one, against its last approval.
type review struct {
	path    string
	deleted bool
	state   trust.State
	record  trust.Record
	last    *trust.Approval
}

// newReview takes a nil project for a path that has no file.
func newReview(path string, p *project.Project) (r *review, err error) {
	r = &review{path: path, deleted: p == nil}
	if p != nil {
		r.state = trust.StateOf(p)
	}
	if r.record, err = trust.For(path); err != nil {
		return r, err
	}
	r.last, err = r.record.Read()
	return r, err
}

func (r *review) holds() bool {
	if r.deleted {
		return r.last == nil
	}
	return r.last.Covers(r.state)
}

func (r *review) approve() error {
	if r.deleted {
		return r.record.Forget()
	}
	return r.record.Approve(r.state)
}

func (r *review) changes() string { return r.record.Review(r.last, r.state) }

func (r *review) problem() string {
	switch {
	case r.deleted:
		return r.path + " was approved and is gone, and its restrictions would go with it"
	case r.last == nil:
		return r.path + " is not approved on this machine"
	}
	return r.path + ", its lock or a file that it names has changed since it was approved"
}

// checkEdit refuses a new lock that took other files from the project than those reviewed.
func (r *review) checkEdit(edited *project.Project) error {
	_, locked, err := edited.Declared()
	if err != nil {
		return err
	}
	return r.state.CheckLocked(locked)
}

// keep carries an approval that holds over boxbuild's own edit.
func (r *review) keep(edited *project.Project) error {
	if !r.holds() {
		return nil
	}
	return r.record.Approve(r.state.Edited(edited))
}

// requireApproval returns once the project at path may be obeyed, or with a nil
// project, once the stock box may take its place.
func (a *app) requireApproval(ctx context.Context, path string, p *project.Project) (*review, error) {
	pipeline, err := boolVariable("BOXBUILD_TRUST")
	if err != nil {
		return nil, err
	}
	r, err := newReview(path, p)
	switch {
	case (pipeline || p == nil) && errors.Is(err, trust.ErrNoRecords):
		return r, nil
	case err != nil || r.holds():
		return r, err
	case pipeline:
		if r.deleted {
			a.note(r.problem())
		}
		return r, nil
	case !terminal.Is(a.stdin) || !terminal.Is(a.stderr) || terminal.Background(a.stdin):
		command := "boxbuild trust"
		if filepath.Clean(path) != project.FileName {
			command += " --file " + path
		}
		return nil, fmt.Errorf("%s.\nA box may have done that. Check it, then run '%s'; in a pipeline, set BOXBUILD_TRUST=1", r.problem(), command)
	}
	_, _ = fmt.Fprintf(a.stderr, "boxbuild: %s.\n%sApprove? [y/N] ", text.Clean(r.problem()), r.changes())
	if yes, _ := a.answer(ctx); !yes {
		return nil, errors.New("not approved, so nothing was done")
	}
	if err := r.approve(); err != nil {
		return nil, err
	}
	r.last, err = r.record.Read()
	return r, err
}
