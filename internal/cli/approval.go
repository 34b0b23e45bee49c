package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/box/terminal"
	"boxbuild/internal/dirs"
	"boxbuild/internal/files"
	"boxbuild/internal/project"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/text"
)

// A review holds a project, or the lack of one, against its last approval.
type review struct {
	path    string
	deleted bool
	state   trust.State
	record  trust.Record
	last    *trust.Approval
	// approved says that the approval holds.
	approved bool
}

// newReview takes a nil project for a path that has no file.
func newReview(path string, p *project.Project) (r *review, err error) {
	r = &review{path: path, deleted: p == nil}
	if p != nil {
		r.state = p.State()
	}
	if r.record, err = trust.For(path); err != nil {
		return r, err
	}
	if r.last, err = r.record.Read(); err != nil {
		return r, err
	}
	if err := r.setOwner(owner.Of); err != nil {
		return r, err
	}
	r.approved, err = r.record.Holds(r.subject())
	return r, err
}

func (r *review) setOwner(find func(state, dir string) (string, error)) error {
	state, err := dirs.State()
	if err != nil || r.deleted {
		return err
	}
	dir := files.RealPath(filepath.Dir(r.path))
	name, err := find(state, dir)
	r.state.Owner = strings.TrimPrefix(name, dir)
	return err
}

// subject is nil for the lack of a file.
func (r *review) subject() *trust.State {
	if r.deleted {
		return nil
	}
	return &r.state
}

func (r *review) approve(a *app) error {
	if err := r.setOwner(func(state, dir string) (string, error) { return owner.Claim(state, dir, a.note) }); err != nil {
		return fmt.Errorf("cannot record the approval; make room, or set XDG_STATE_HOME to a folder that you can write to: %w", err)
	}
	if err := r.record.Approve(r.subject()); err != nil {
		return err
	}
	r.approved = true
	// Another look tells the record that no later change of a box's is left. There may have been one during the question.
	p, _ := project.Read(r.path)
	_, _ = newReview(r.path, p)
	return nil
}

// recall approves what the user had approved before, and has brought back.
func (r *review) recall(a *app) (err error) {
	if r.approved, err = r.record.Recall(r.subject()); !r.approved {
		return err
	}
	// The host made the change, but from commits that a box may have written.
	if changes := r.last.AccessChanges(r.state); len(changes) > 0 {
		a.notef("%s is back as you approved it earlier (%s)", r.path, text.Clean(strings.ReplaceAll(strings.Join(changes, "; "), "! ", "")))
	}
	return nil
}

// replaced reports whether the approval is of the same files in another project.
func (r *review) replaced() bool { return !r.deleted && r.last.Covers(r.state) }

func (r *review) changes() string {
	if r.replaced() {
		return r.record.Review(nil, r.state)
	}
	return r.record.Review(r.last, r.state)
}

func (r *review) problem() string {
	switch {
	case r.deleted:
		return r.path + " was approved and is gone, and its restrictions would go with it"
	case r.last == nil:
		return r.path + " is not approved on this machine"
	case r.replaced():
		return r.path + " was approved for another project, which had this path before"
	}
	return r.path + ", its lock or a file that it names has changed since it was approved"
}

// checkEdit refuses a new lock that took other files from the project than those reviewed.
func (r *review) checkEdit(edited *project.Project) error {
	_, locked, err := edited.Declared()
	if err != nil {
		return err
	}
	return project.CheckLocked(r.state, locked)
}

// keep carries an approval that holds over boxbuild's own edit.
func (r *review) keep(a *app, edited *project.Project) error {
	if !r.approved {
		return nil
	}
	r.state = edited.InPlaceOf(r.state)
	return r.approve(a)
}

// requireApproval returns once the project at path may be obeyed, or with a nil
// project, once the stock box may take its place.
func (a *app) requireApproval(ctx context.Context, path string, p *project.Project) (*review, error) {
	pipeline, err := boolVariable("BOXBUILD_TRUST")
	if err != nil {
		return nil, err
	}
	r, err := newReview(path, p)
	if err == nil && !r.approved && !pipeline {
		err = r.recall(a)
	}
	switch {
	case (pipeline || p == nil) && errors.Is(err, trust.ErrNoRecords):
		return r, nil
	case err != nil || r.approved:
		return r, err
	case pipeline:
		if r.deleted {
			a.note(r.problem())
		}
		return r, nil
	case !terminal.Is(a.stdin) || !terminal.Is(a.stderr) || terminal.Background(a.stdin):
		command := "boxbuild trust"
		if found, _ := new(projectFlag).path(); found != filepath.Clean(path) {
			command += " --file " + path
		}
		return nil, fmt.Errorf("%s.\nA box may have done that. Check it, then run '%s'; in a pipeline, set BOXBUILD_TRUST=1", r.problem(), command)
	}
	_, _ = fmt.Fprintf(a.stderr, "boxbuild: %s.\n%sApprove? [y/N] ", text.Clean(r.problem()), r.changes())
	if yes, _ := a.answer(ctx); !yes {
		return nil, errors.New("not approved, so nothing was done")
	}
	return r, r.approve(a)
}
