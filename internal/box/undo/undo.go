// Package undo reverts what a box did to the host's folders.
//
// It compares three states of each path: before the box, after it, and now. A path that the box changed is
// restored. One that has changed again since is overwritten only with the user's consent.
package undo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/owner"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// Options is documented as runtime.UndoOptions.
type Options struct {
	Dir   string
	ID    string
	Paths []string
}

// A Plan is an undo that has yet to be done.
type Plan struct {
	// Entry is the history entry to undo.
	Entry   history.Entry
	Changes []Change

	state      state.Store
	warn       func(string)
	checkpoint *checkpoint.Checkpoint
	// steps has a list for each folder of the checkpoint.
	steps [][]step
}

// NewPlan plans an undo, and changes nothing in the folders.
func NewPlan(ctx context.Context, stateDir state.Store, opts Options, warn func(string)) (*Plan, error) {
	dir, err := files.CurrentOr(opts.Dir)
	if err != nil {
		return nil, err
	}
	endInterrupted(ctx, stateDir, warn)
	p := &Plan{state: stateDir, warn: warn}
	if err := p.choose(ctx, dir, opts); err != nil {
		return nil, p.explain(err)
	}
	for _, f := range p.checkpoint.Folders {
		var steps []step
		if only := inside(f.Path, dir, opts.Paths); len(opts.Paths) == 0 || len(only) > 0 {
			if p.Entry.Status == history.Interrupted && f.IsOpen() {
				f.EndedAt(p.Entry.Start, false) // It is not known which changes are the box's.
			}
			steps = planFolder(f, p.checkpoint.Scope.Folders, only)
		}
		p.steps, p.Changes = append(p.steps, steps), append(p.Changes, describe(f, steps)...)
	}
	return p, nil
}

// Result is documented as runtime.UndoResult.
type Result struct {
	ID   string   `json:"id,omitempty"`
	Left []Change `json:"left"`
}

// Apply takes a checkpoint of its own first. Without overwrite, it skips what has changed since.
func (p *Plan) Apply(ctx context.Context, overwrite bool) (result Result, err error) {
	permitted := func(obstacle Obstacle) bool { return obstacle == "" || obstacle == Later && overwrite }
	result.Left = slices.DeleteFunc(append([]Change{}, p.Changes...), func(c Change) bool { return permitted(c.Obstacle) })
	if len(result.Left) == len(p.Changes) {
		return result, nil
	}
	store := history.In(p.state)
	entry, release, err := p.record(store)
	if err != nil {
		return result, p.explain(err)
	}
	defer release()
	unkept, err := checkpoint.Begin(ctx, p.state, entry.ID, p.checkpoint.Scope, p.warn)
	if err != nil {
		return result, errors.Join(p.explain(err), store.Remove(entry.ID))
	}
	result.ID = entry.ID
	for i, f := range p.checkpoint.Folders {
		steps := slices.DeleteFunc(p.steps[i], func(s step) bool { return !permitted(s.obstacle) })
		left, failed := p.applyTo(ctx, f, steps, unkept)
		result.Left, err = append(result.Left, left...), errors.Join(err, failed)
	}
	p.Changes, p.steps = nil, nil
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		err = fmt.Errorf("the undo is incomplete, and 'boxbuild undo %s' resumes it: %w", p.Entry.ID, err)
	}
	end(context.WithoutCancel(ctx), p.state, entry.ID, checkpoint.EndOptions{Wanted: p.checkpoint.Scope.Wanted, Warn: p.warn}, err)
	return result, err
}

func (p *Plan) explain(err error) error {
	if checkpoint.IsFull(err) {
		return fmt.Errorf("an undo needs disk space for its own checkpoint, and the disk of %s is full; delete a large file, such as one that the box made, and try again", p.state)
	}
	return err
}

var errNoCopy = errors.New("what is there now cannot be backed up; move it away, or delete it")

func (p *Plan) applyTo(ctx context.Context, f *checkpoint.Folder, steps []step, unkept []string) (left []Change, err error) {
	if len(steps) == 0 {
		return nil, nil
	}
	dir, err := snapshot.OpenDir(f.Path, snapshot.Write)
	if err != nil {
		return nil, err
	}
	r := &restorer{dir: dir, store: f.Store, tempName: ".boxbuild-undo-" + p.Entry.ID, failed: map[string]error{}}
	for _, s := range steps {
		// Nothing is lost by overwriting what the box itself wrote to a file that is now hidden.
		if s.have.IsSkipped() && s.obstacle == Later || s.have.IsRegular() && files.Overlap(unkept, []string{filepath.Join(f.Path, s.path)}) {
			r.failed[s.path] = errNoCopy
		}
	}
	r.restore(ctx, steps)
	for _, s := range steps {
		if cause := r.failed[s.path]; cause != nil && ctx.Err() == nil {
			left = append(left, Change{Path: filepath.Join(f.Path, s.path), Action: s.action, Detail: cause.Error()})
		}
	}
	return left, dir.Close()
}

const boxPrefix = "undo-"

// record adds the undo to the history, where it counts as running until release.
func (p *Plan) record(store history.Store) (_ *history.Entry, release func(), err error) {
	entry := &history.Entry{Kind: history.KindUndo, Undoes: p.Entry.ID, Box: boxPrefix + rand.Text(), Watched: true, Command: []string{"undo", p.Entry.ID}}
	entry.Hosts, entry.Tokens = []history.Host{}, &history.Tokens{}
	for _, path := range p.Entry.Writable() {
		name, err := owner.Of(p.state, path)
		if err != nil {
			return nil, nil, err
		}
		entry.Folders = append(entry.Folders, history.Folder{Path: path, Owner: name, Writable: true})
	}
	lease, err := p.state.TryLease(entry.Box)
	if err != nil {
		return nil, nil, err
	}
	release = func() {
		store.Release(entry.Box)
		lease.Release()
	}
	if err := store.Add(entry); err != nil {
		release()
		return nil, nil, err
	}
	return entry, release, nil
}

// end completes the entry of an undo.
func end(ctx context.Context, stateDir state.Store, id string, opts checkpoint.EndOptions, failure error) {
	summary, err := checkpoint.End(ctx, stateDir, id, opts)
	var folders []string
	err = errors.Join(err, history.In(stateDir).Update(id, func(entry *history.Entry) {
		entry.End = cmp.Or(opts.At, time.Now())
		folders = entry.Writable()
		if failure != nil {
			entry.Error = fault.NamerOf(ctx).Error(failure)
		} else {
			entry.ExitCode = new(0)
		}
		if summary != nil {
			entry.Changes = &summary.Changes
		}
	}))
	for _, folder := range folders {
		if opts.At.IsZero() {
			// A recreated git folder must not be mistaken for a different project.
			err = errors.Join(err, owner.Keep(stateDir, folder))
		}
	}
	if err != nil {
		opts.Warn("the history of this undo is incomplete: " + err.Error())
	}
}

// endInterrupted completes the entries of undos that were killed. Their changes cannot
// be distinguished from later ones, so all count as later.
func endInterrupted(ctx context.Context, stateDir state.Store, warn func(string)) {
	store := history.In(stateDir)
	store.Reap(boxPrefix, func(box string) {
		if entry, _ := store.Current(box); entry != nil {
			end(ctx, stateDir, entry.ID, checkpoint.EndOptions{At: entry.Start, Warn: warn}, errors.New("boxbuild was killed during the undo"))
		}
		store.Release(box)
	})
}

// inside returns the paths that are in folder, relative to it. It follows symlinks only
// on the way to the folder, since a box may have made one inside.
func inside(folder, dir string, paths []string) (found []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		here, rest := "/", strings.Split(filepath.Clean(path), "/")
		for ; len(rest) > 0 && !files.Within(folder, here); rest = rest[1:] {
			here = files.RealPath(filepath.Join(here, rest[0]))
		}
		if name, err := filepath.Rel(folder, filepath.Join(here, filepath.Join(rest...))); err == nil && filepath.IsLocal(name) {
			found = append(found, name)
		} else if files.Within(here, folder) {
			found = append(found, ".")
		}
	}
	return found
}

func notFound(format string, args ...any) error { return fault.Of(fault.ErrNotFound, format, args...) }
