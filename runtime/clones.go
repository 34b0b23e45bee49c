package runtime

import (
	"context"
	"io"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/work"
)

// Clones reviews and ends the private clones that [RunOptions] and [CreateOptions] make with
// their Clone. A clone is named by any folder of its repository and by its name.
//
// Only git objects come back from a clone, and they are checked. Paths, patches and
// errors may hold any bytes that the box chose.
type Clones struct{ all *work.Clones }

// Clones returns the clones that are recorded in the engine's state folder.
func (e *Engine) Clones() *Clones { return &Clones{work.New(e.boxes)} }

// Work is what a clone holds: its Name, Base, Status, Commits and Files, and whether it is Running.
type Work = work.Work

// WorkStatus says whether a clone holds anything that its repository lacks.
type WorkStatus = work.Status

// The statuses. With WorkUnknown the clone could not be read, and Work.Error says why.
const (
	WorkUnchanged = work.Unchanged
	WorkUnapplied = work.Unapplied
	WorkApplied   = work.Applied
	WorkUnknown   = work.Unknown
)

// ApplyOptions can name a new Branch for the work, or ask for All of it again.
type ApplyOptions = work.ApplyOptions

// Applied is what an apply did: its Outcome, Branch, Commit and Conflicts.
type Applied = clone.Applied

// Synced is what a sync did: its Outcome, the host's Branch and Commit, and the clone's Conflicts.
type Synced = clone.Synced

// DiscardOptions can Force a discard, or Forget a clone that is on another engine.
type DiscardOptions = work.DiscardOptions

// List returns the work of a repository's clones, or for "" of all, without their Files.
func (c *Clones) List(ctx context.Context, dir string) ([]Work, error) { return c.all.List(ctx, dir) }

// Diff returns what a clone has changed, committed or not, that no earlier apply has brought to the
// current branch. Unless patch is nil, it is called with the changes as a unified diff. The
// repository stays as it is.
func (c *Clones) Diff(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	return c.all.Diff(ctx, dir, name, false, patch)
}

// DiffAll is Diff for all that a clone has changed since it began or was last synced, applied or not.
func (c *Clones) DiffAll(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	return c.all.Diff(ctx, dir, name, true, patch)
}

// Apply changes the current branch by what Diff returns: the clone's new commits, and one with what it
// left uncommitted. It runs no hook. Conflicts are no error: the files that Applied.Conflicts names have
// git's markers. An error has changed nothing, and matches [ErrConflict] if uncommitted work is in the way.
func (c *Clones) Apply(ctx context.Context, dir, name string, opts ApplyOptions) (Work, Applied, error) {
	return c.all.Apply(ctx, dir, name, opts)
}

// Sync merges what the current branch has committed into a clone, without its hidden files. What the
// clone had uncommitted is committed first. Conflicts are no error: the clone's files that
// Synced.Conflicts names have git's markers, for its agent to settle. The repository stays as it is.
func (c *Clones) Sync(ctx context.Context, dir, name string) (Synced, error) {
	return c.all.Sync(ctx, dir, name)
}

// Discard removes a clone, with its history, caches and service data. For work that was never
// applied the error matches [ErrUnapplied], and while a box has the clone, [ErrConflict].
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions) error {
	return c.all.Discard(ctx, dir, name, opts, nil)
}

// DiscardAsking is Discard that gives consent the error about work that was never applied, and
// goes on if it agrees. No box gets the clone meanwhile, so no other work can go with it.
func (c *Clones) DiscardAsking(ctx context.Context, dir, name string, opts DiscardOptions, consent func(unapplied error) bool) error {
	return c.all.Discard(ctx, dir, name, opts, consent)
}

// ServiceLog is [Engine.ServiceLog] for a service of a run on a clone.
func (c *Clones) ServiceLog(ctx context.Context, dir, name, service string, follow bool, w io.Writer) error {
	return c.all.ServiceLog(ctx, dir, name, service, follow, w)
}
