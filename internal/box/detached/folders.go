package detached

import (
	"context"
	"os"
	"slices"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/listing"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// Plan makes read-only what no checkpoint could keep, since the container can get no more mounts at its start.
func Plan(ctx context.Context, e *container.Engine, draft *container.Draft, setup container.Setup) (*plan.Plan, plan.Payload, error) {
	p, payload, err := draft.Plan(setup)
	if err != nil || len(p.Workspace.Folders) == 0 {
		return p, payload, err
	}
	setup.Unkept, err = e.FindUnkept(ctx, p)
	if err != nil || len(setup.Unkept) == 0 {
		return p, payload, err
	}
	p, payload, err = draft.Plan(setup)
	payload.Warnings = append(payload.Warnings, container.UnkeptWarning(setup.Unkept))
	return p, payload, err
}

// HideRules returns what is hidden in a box's folders.
func HideRules(w plan.Workspace) hide.Rules {
	rules := w.Hide
	// The container has these covers, whatever has happened to the files.
	rules.Always = w.Folders.AllOnHost(w.Hidden)
	return rules
}

// Guard returns how the folders of the box id are guarded. main is as in [gitguard.Options].
func Guard(store state.Store, id string, main int, w plan.Workspace) gitguard.Options {
	return gitguard.Options{
		ID: id, State: store, Folders: w.Folders, Main: min(main, len(w.Folders)), Detached: true, Writable: w.WritableGit,
		Mounted: append([]mounts.Mount{}, w.Git...), Hidden: w.Hidden, Private: w.Private, Covers: w.Covers,
	}
}

// Scope is that of a checkpoint of the box id. It has no folder for a box that can write to none of the host's.
func Scope(store state.Store, id string, p *plan.Plan) checkpoint.Scope {
	if len(p.Workspace.Folders) == 0 {
		return checkpoint.Scope{}
	}
	scope := container.Scope(p)
	scope.Hide = HideRules(p.Workspace)
	scope.Fixed = append(scope.Fixed, gitguard.Placeholders(store, id)...)
	return scope
}

// Folders are what a keeper needs to keep a box's secret files covered, and git's files as they were.
type Folders struct {
	Guard  gitguard.Options
	Hide   hide.Rules
	Covers []hide.Cover
}

// NewFolders takes the time at which the box has started, or zero if it has yet to.
func NewFolders(guard gitguard.Options, w plan.Workspace, started time.Time) Folders {
	f := Folders{Guard: guard, Hide: HideRules(w)}
	for _, m := range w.Covers {
		for _, path := range w.Folders.AllOnHost([]string{m.Target}) {
			info, err := os.Lstat(path)
			// A file that has changed since the start may have lost its cover.
			if err != nil || !started.IsZero() && files.ChangedSince(path, started) {
				continue
			}
			f.Covers = append(f.Covers, hide.Cover{
				File: hide.File{Path: path, Origin: path, Dir: m.Dir, Identity: files.IdentityOf(path, info)}, Source: m.Source,
				Inside: slices.DeleteFunc(slices.Clone(f.Hide.Always), func(inner string) bool { return !files.Below(path, inner) }),
			})
		}
	}
	return f
}

// NewKeeper resumes a guard that another process has begun.
func (f Folders) NewKeeper(e *container.Engine) (*keeper.Keeper, error) {
	guard, err := gitguard.Resume(f.Guard)
	if err != nil {
		return nil, err
	}
	finder, err := hide.NewFinder(e.State, listing.In(e.State), f.Guard.Folders.Sources(), f.Hide)
	if err != nil {
		return nil, err
	}
	return e.NewKeeper(guard, f.Guard.Folders, finder, f.Covers), nil
}
