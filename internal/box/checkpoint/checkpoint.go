// Package checkpoint saves the folders of a box before it runs, and reports what has changed.
//
// [Begin] takes a snapshot of each folder, which is all that an undo needs, even if this process is
// killed. [End] takes another, and keeps only the entries in which the two differ.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// A Scope says what a checkpoint covers. Its paths have no symlinks.
type Scope struct {
	// Folders are those that the box can write to.
	Folders []string `json:"folders"`
	snapshot.Rules
	// Hide selects the files in Roots that are never copied.
	Hide  hide.Rules `json:"hide"`
	Roots []string   `json:"roots"`
	// Partial is for an undo, which needs only the files that Wanted selects. Others may
	// have been hidden since these rules were made.
	Partial bool            `json:"partial,omitempty"`
	Wanted  snapshot.Wanted `json:"-"`
}

// maxUnkept limits the paths of one folder that cannot be saved, since each needs a mount.
const maxUnkept = 200

// WayOut ends a message about what a checkpoint cannot hold.
var WayOut = fault.Messagef("raise %s, put XDG_STATE_HOME on the same disk, or give up undo for it with %s", BudgetVariable, fault.Field("Spec.Expendable").Is("PATTERN"))

// Begin takes a checkpoint under a new id, and returns the real paths that it could not save.
func Begin(ctx context.Context, store state.Store, id string, scope Scope, warn func(string)) (unkept []string, err error) {
	if scope.allExpendable() || len(scope.Folders) == 0 {
		return nil, nil
	}
	r := &record{Version: format.Version, Scope: scope, state: store, id: id}
	err = r.write()
	for _, folder := range scope.Folders {
		if err == nil {
			var paths []string
			paths, err = r.begin(ctx, folder, warn)
			unkept = append(unkept, paths...)
		}
	}
	if err == nil {
		err = r.sync()
	}
	if err == nil {
		return unkept, nil
	}
	r.drop()
	switch {
	case ctx.Err() != nil, errors.Is(err, fault.ErrInvalid), scope.Partial:
		return nil, err
	case IsFull(err):
		// Only the cause, since the store's error has advice of its own.
		cause, _ := errors.AsType[syscall.Errno](err)
		err = fmt.Errorf("the disk of %s is full; free some space, as with 'boxbuild cache prune', or set XDG_STATE_HOME (%w)", store, cause)
	}
	return nil, fault.Of(fault.ErrNoCheckpoint, "cannot take the checkpoint that 'boxbuild undo' needs: %w. To go on with no way back, pass %s",
		err, fault.Field("Spec.Expendable").Is("'*'"))
}

// IsFull reports whether err means that a disk is full.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// allExpendable reports whether no checkpoint is needed. That is the workaround where none can be taken.
func (s Scope) allExpendable() bool {
	return slices.Contains(s.Expendable, "*") && !slices.ContainsFunc(s.Expendable, func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
}

func (r *record) begin(ctx context.Context, folder string, warn func(string)) (unkept []string, err error) {
	s := folderStoreOf(r.state, folder)
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := s.label(); err != nil {
		return nil, err
	}
	root, report, err := r.take(ctx, s, true, warn)
	if err != nil {
		return nil, err
	}
	if report.Linked && !r.Partial {
		warn(fmt.Sprintf("%s: over the checkpoint's budget or unreadable, so 'boxbuild undo' can reverse a deletion there, but not an overwrite; %s raises the budget",
			text.Some(root.Paths(snapshot.Linked)), BudgetVariable))
	}
	if len(report.Torn) > 0 {
		warn(text.Some(report.Torn) + ": kept changing while it was copied, so the checkpoint may mix two versions")
	}
	if report.Unkept {
		unkept = root.Paths(snapshot.NotKept)
	}
	if slices.Contains(unkept, ".") {
		return nil, fmt.Errorf("%s cannot be listed", folder)
	} else if len(unkept) > maxUnkept {
		return nil, fault.Errorf("%s in %s cannot be read, or are over the budget; %s", text.Some(unkept), folder, WayOut)
	}
	for i, path := range unkept {
		unkept[i] = filepath.Join(folder, path)
	}
	// The latest snapshot has more than a partial one, and not every file system has hard links.
	if r.Partial || os.Link(s.Latest(), s.before(r.id)) != nil {
		return unkept, snapshot.Save(s.before(r.id), root)
	}
	return unkept, nil
}

// take needs the store's lock. Only a snapshot that may be restored needs hard links.
func (r *record) take(ctx context.Context, s folderStore, link bool, warn func(string)) (*snapshot.Node, snapshot.Report, error) {
	budget, err := budget()
	if err != nil {
		return nil, snapshot.Report{}, err
	}
	wanted := r.Wanted
	if r.Partial && wanted == nil {
		wanted = func(_ string, isFolder bool) bool { return isFolder }
	}
	root, report, err := s.Take(ctx, snapshot.Options{
		Rules: r.Rules, Hidden: r.hidden, Wanted: wanted, Budget: budget, Link: link,
		Progress: func(done, total int64) {
			warn(fmt.Sprintf("keeping %s for 'boxbuild undo': %s of %s", s.folder, units.BytesSize(float64(done)), units.BytesSize(float64(total))))
		},
	})
	if report.Changed {
		s.markUnswept()
	}
	return root, report, err
}

func (r *record) hidden(among func(path string) bool) (paths []string, err error) {
	finder, err := hide.NewFinder(r.state, listing.In(r.state), r.Roots, r.Hide)
	if err != nil {
		return nil, err
	}
	finder.Only = among
	// The error is ignored: a folder that cannot be searched was made so by the box, which could read it before.
	found, _ := finder.Find()
	for _, file := range found {
		paths = append(paths, file.Path)
	}
	return paths, nil
}

// Unchanged reports whether the folders still match the checkpoint. It writes nothing, so it can run
// while the box is being removed. False means only that [End] must compare them.
func Unchanged(ctx context.Context, store state.Store, id string) bool {
	r, err := readRecord(store, id)
	return err == nil && !slices.ContainsFunc(r.Folders, func(folder string) bool {
		s := folderStoreOf(store, folder)
		before, err := snapshot.Load(s.before(id))
		return err != nil || !s.Matches(ctx, before, r.Rules)
	})
}

// EndOptions say how a box ended.
type EndOptions struct {
	// At is set for a box that ended some time ago. Later changes are not the box's.
	At time.Time
	// Seen says that At is just now.
	Seen bool
	// Unchanged is the result of [Unchanged], called after the box ended.
	Unchanged bool
	// Wanted repeats Scope.Wanted, which is not stored.
	Wanted snapshot.Wanted
	Warn   func(string)
}

// End returns what changed since Begin, or nil if there is no such checkpoint. After an error
// the checkpoint stays open, and an undo still works. A second End changes nothing.
func End(ctx context.Context, store state.Store, id string, opts EndOptions) (*Summary, error) {
	r, err := readRecord(store, id)
	if files.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer trimDaily(ctx, store)
	if opts.Unchanged {
		r.drop()
		return &Summary{}, r.sweep(ctx)
	}
	r.Wanted = opts.Wanted
	c, err := r.open(ctx, opts.Warn)
	if err == nil && !opts.At.IsZero() && r.Ended.IsZero() {
		err = c.noteEnd(opts.At, opts.Seen)
	}
	if err != nil {
		return nil, err
	}
	summary := c.Summarize(ctx)
	for _, f := range c.Folders {
		if f.open {
			err = errors.Join(err, f.close(ctx, id))
		}
	}
	dropIfEmpty(store, id)
	return summary, errors.Join(err, r.sweep(ctx))
}

func (c *Checkpoint) noteEnd(at time.Time, seen bool) error {
	c.record.Ended = at
	for _, f := range c.Folders {
		f.EndedAt(at, seen)
		c.record.ArrivedLater = append(c.record.ArrivedLater, f.ending.ArrivedLater...)
		c.record.ChangedLater = append(c.record.ChangedLater, f.ending.ChangedLater...)
	}
	return c.record.write()
}

// Drop forgets the checkpoint of a box that did not start after all.
func Drop(store state.Store, id string) {
	if r, err := readRecord(store, id); err == nil {
		r.drop()
	}
}
