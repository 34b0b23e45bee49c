package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"boxbuild/internal/box/owner"
	"boxbuild/internal/cache"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/projectfile"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// A Review is what the user needs in order to approve a project. Both fields are safe to print.
type Review struct {
	// Problem names the file and says why it needs approval, in one line.
	Problem string
	// Changes has the lines that differ from the last approval, in the file, its lock and the files
	// that it names. What the box can reach comes last.
	Changes string
}

// Approve approves the project as it is now, after asking [Options.Ask] if that is set. If an approved
// file is gone, it approves the stock box. changed is false if the project was approved already.
func Approve(ctx context.Context, opts Options) (changed bool, err error) {
	if opts.File == NoFile {
		return false, fault.Of(ErrInvalid, "%s is the stock box, which needs no approval", fault.Field("Options.File").Is(NoFile))
	}
	path, err := Find(opts)
	if err != nil {
		return false, err
	}
	path = cmp.Or(path, filepath.Join(opts.Workspace, FileName))
	release, err := cache.LockProject(ctx, path, opts.warn)
	if err != nil {
		return false, err
	}
	defer release()
	var file *projectfile.Project
	if _, err := os.Lstat(path); err == nil {
		if file, err = projectfile.Read(path); err != nil {
			return false, err
		}
	}
	a, err := checkApproval(path, file)
	switch {
	case err != nil:
		return false, err
	case a.holds && file == nil && !a.record.Remembered():
		return false, fault.Of(ErrNoFile, "there is no %s to approve; 'boxbuild init' writes one", path)
	case a.holds && file != nil:
		return false, nil
	}
	err = opts.askAndApprove(ctx, a)
	return err == nil, err
}

// requireApproval returns once the file at path may be obeyed, or with a nil file,
// once the stock box may take its place.
func (o Options) requireApproval(ctx context.Context, path string, file *projectfile.Project) (*approval, error) {
	a, err := checkApproval(path, file)
	if err == nil && !a.holds && !o.Trust {
		err = a.recall(o.warn)
	}
	switch {
	case (o.Trust || file == nil) && errors.Is(err, trust.ErrNoRecords):
		return a, nil
	case err != nil || a.holds:
		return a, err
	case o.Trust:
		if a.deleted {
			o.warn(a.problem())
		}
		return a, nil
	case o.Ask == nil:
		command := "boxbuild trust"
		if found, _ := Find(Options{}); found != filepath.Clean(path) {
			command += " --file " + path
		}
		return nil, fault.Of(ErrNotApproved, "%s.\nA box may have done that. Check it, then run '%s'; in a pipeline, set %s", a.problem(), command, fault.Field("Options.Trust"))
	}
	return a, o.askAndApprove(ctx, a)
}

func (o Options) askAndApprove(ctx context.Context, a *approval) error {
	if o.Ask != nil {
		yes, err := o.Ask(ctx, Review{Problem: text.Clean(a.problem()), Changes: a.changes()})
		if err != nil {
			return err
		} else if !yes {
			return fault.Of(ErrNotApproved, "not approved, so nothing was done")
		}
	}
	return a.approve(o.warn)
}

// An approval compares a file, or the lack of one, with what was last approved.
type approval struct {
	path    string
	deleted bool
	state   trust.State
	record  trust.Record
	last    *trust.Approval
	// holds says that state is approved.
	holds bool
}

// checkApproval takes a nil file for a path that has none.
func checkApproval(path string, file *projectfile.Project) (a *approval, err error) {
	a = &approval{path: path, deleted: file == nil}
	if file != nil {
		a.state = file.State()
	}
	if a.record, err = trust.For(path); err != nil {
		return a, err
	}
	if a.last, err = a.record.Read(); err != nil {
		return a, err
	}
	if err := a.setOwner(owner.Of); err != nil {
		return a, err
	}
	a.holds, err = a.record.Holds(a.subject())
	return a, err
}

func (a *approval) setOwner(find func(store state.Store, dir string) (string, error)) error {
	store, err := state.Default()
	if err != nil || a.deleted {
		return err
	}
	dir := files.RealPath(filepath.Dir(a.path))
	name, err := find(store, dir)
	a.state.Owner = strings.TrimPrefix(name, dir)
	return err
}

// subject is nil for the lack of a file.
func (a *approval) subject() *trust.State {
	if a.deleted {
		return nil
	}
	return &a.state
}

func (a *approval) approve(warn func(string)) error {
	if err := a.setOwner(func(store state.Store, dir string) (string, error) { return owner.Claim(store, dir, warn) }); err != nil {
		return fmt.Errorf("record the approval: %w", state.Unwritable(err))
	}
	if err := a.record.Approve(a.subject()); err != nil {
		return err
	}
	a.holds = true
	// A box may have changed the file during the question. Checking again clears the record's
	// mark of a box's change only if it has not.
	file, _ := projectfile.Read(a.path)
	_, _ = checkApproval(a.path, file)
	return nil
}

// recall approves a version that the user had approved before, and has brought back.
func (a *approval) recall(warn func(string)) (err error) {
	a.holds, err = a.record.Recall(a.subject())
	if !a.holds {
		return err
	}
	// The host made the change, but from commits that a box may have written.
	if changes := a.last.AccessChanges(a.state); len(changes) > 0 {
		warn(fmt.Sprintf("%s is back as you approved it earlier (%s)", a.path, text.Clean(strings.ReplaceAll(strings.Join(changes, "; "), "! ", ""))))
	}
	return nil
}

// replaced reports whether the last approval is of the same files in another project.
func (a *approval) replaced() bool { return !a.deleted && a.last.Covers(a.state) }

func (a *approval) changes() string {
	if a.replaced() {
		return a.record.Review(nil, a.state)
	}
	return a.record.Review(a.last, a.state)
}

func (a *approval) problem() string {
	switch {
	case a.deleted:
		return a.path + " was approved and is gone, and its restrictions would go with it"
	case a.last == nil:
		return a.path + " is not approved on this machine"
	case a.replaced():
		return a.path + " was approved for another project, which had this path before"
	}
	return a.path + ", its lock or a file that it names has changed since it was approved"
}

// checkEdit refuses a new lock that took other files from the project than those reviewed.
func (a *approval) checkEdit(edited *projectfile.Project) error {
	_, locked, err := edited.Declared()
	if err != nil {
		return err
	}
	return projectfile.CheckLocked(a.state, locked)
}

// extendTo carries an approval that holds over boxbuild's own edit.
func (a *approval) extendTo(edited *projectfile.Project, warn func(string)) error {
	if !a.holds {
		return nil
	}
	a.state = edited.InPlaceOf(a.state)
	return a.approve(warn)
}
