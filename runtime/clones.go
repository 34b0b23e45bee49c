package runtime

import (
	"context"
	"io"

	"boxbuild/internal/box/work"
)

// Clones reviews, applies and removes the private clones that [RunOptions] and [CreateOptions]
// ask for with Clone. A clone is identified by any folder of its repository and by its name.
//
// Only git objects come back from a clone, and they are checked. Paths, patches and
// errors may hold any bytes that the box chose.
type Clones struct {
	engine *Engine
	all    *work.Clones
}

// Clones returns the clones that are recorded in the engine's state folder.
func (e *Engine) Clones() *Clones { return &Clones{e, work.New(e.boxes)} }

// List returns the clones of the repository that holds dir, without their Files. If dir is "",
// it returns those of every repository.
func (c *Clones) List(ctx context.Context, dir string) ([]Work, error) {
	all, err := c.all.List(ctx, dir)
	return convertSlice(all, publicWork), err
}

// Diff returns a clone's changes, committed or not, that have not yet been applied to the
// current branch. Unless patch is nil, it is called with the changes as a unified diff. The
// repository is not changed.
func (c *Clones) Diff(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	w, err := c.all.Diff(ctx, dir, name, false, patch)
	return publicWork(w), err
}

// DiffAll is like Diff, but returns all changes since the clone was made or last synced, applied or not.
func (c *Clones) DiffAll(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	w, err := c.all.Diff(ctx, dir, name, true, patch)
	return publicWork(w), err
}

// Apply adds what Diff returns to the current branch: the clone's new commits, and one more for its
// uncommitted changes. It runs no hook. A conflict is not an error: the files in Applied.Conflicts have
// git's markers. After an error nothing has changed. It matches [ErrConflict] if uncommitted work is in the way.
func (c *Clones) Apply(ctx context.Context, dir, name string, opts ApplyOptions) (Work, Applied, error) {
	w, applied, err := c.all.Apply(ctx, dir, name, work.ApplyOptions(opts))
	return publicWork(w), publicApplied(applied), err
}

// Sync merges the current branch's commits into a clone, without its hidden files. The clone's
// uncommitted changes are committed first. A conflict is not an error: the clone's files in
// Synced.Conflicts have git's markers, for its agent to resolve. The repository is not changed.
func (c *Clones) Sync(ctx context.Context, dir, name string) (Synced, error) {
	synced, err := c.all.Sync(ctx, dir, name, c.withheldNow)
	return publicSynced(synced), err
}

// withheldNow returns what a repository's projects keep out of a clone today.
func (c *Clones) withheldNow(repository, ociRuntime string) (work.Withheld, error) {
	// With no network, the projects have no provider to disagree on.
	spec := Spec{Runtime: ociRuntime, Network: Network{Mode: NetworkNone}}
	spec, err := spec.Restrict(RestrictOptions{Folders: []string{repository}, Cloned: true, StateDir: c.engine.boxes.State.Dir()})
	return work.Withheld{Hiding: spec.hiding(), Private: spec.Private}, err
}

// Discard removes a clone, with its history, caches and service data. The error matches
// [ErrUnapplied] if the clone has work that was never applied, and [ErrConflict] if a box is using it.
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions) error {
	return c.all.Discard(ctx, dir, name, work.DiscardOptions(opts), nil)
}

// DiscardAsking is like Discard, but passes an [ErrUnapplied] error to consent, and discards the clone
// if that returns true. No box can use the clone meanwhile, so only the work that the error names is lost.
func (c *Clones) DiscardAsking(ctx context.Context, dir, name string, opts DiscardOptions, consent func(unapplied error) bool) error {
	return c.all.Discard(ctx, dir, name, work.DiscardOptions(opts), consent)
}

// ServiceLog is [Engine.ServiceLog] for a service of a run on a clone.
func (c *Clones) ServiceLog(ctx context.Context, dir, name, service string, follow bool, w io.Writer) error {
	return c.all.ServiceLog(ctx, dir, name, service, follow, w)
}
