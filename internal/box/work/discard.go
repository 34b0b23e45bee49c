package work

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/fault"
	"boxbuild/internal/files"
)

// DiscardOptions says how much a discard may remove.
type DiscardOptions struct {
	// Force removes work that was never applied, or that cannot be read.
	Force bool
	// Forget drops the record of a clone that is on another engine. Its volumes stay there.
	Forget bool
}

// Discard removes a clone, with its history, caches and service data.
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions) error {
	// The repository may have been deleted, and its clones can be removed all the same.
	repository := files.RealPath(dir)
	repo, noRepo := c.open(ctx, dir)
	if noRepo == nil {
		repository = repo.Dir
	}
	unlock, err := c.lock(ctx, repository, name)
	if err != nil {
		return err
	}
	defer unlock()
	r, err := c.find(repository, name)
	if err != nil {
		return err
	}
	switch err := c.locate(ctx, r); {
	case r.Start == "", errors.Is(err, errGone), errors.Is(err, fault.ErrConflict) && opts.Forget:
		return c.remove(ctx, repo, r)
	case errors.Is(err, fault.ErrConflict):
		return fault.Of(fault.ErrConflict, "%w. If that engine is gone for good, pass DiscardOptions.Forget", err)
	case err != nil:
		return err
	}
	// A run that was killed must not count as one that goes on.
	c.engine.ReapOrphans(ctx)
	if _, held, err := c.users(ctx, r); err != nil {
		return err
	} else if held {
		return inUse(r)
	}
	if !opts.Force {
		if w := c.summarize(ctx, r); w.Status == Unknown {
			return fault.Of(fault.ErrUnapplied, "the clone %s may hold work that was never applied (%s)", name, w.Error)
		} else if w.Status == Unapplied {
			return fault.Of(fault.ErrUnapplied, "the clone %s holds work that was never applied: %s", name, strings.Join(append([]string{w.Size()}, w.Left...), "; "))
		}
	}
	return c.remove(ctx, repo, r)
}

func inUse(r *record) error {
	return fault.Of(fault.ErrConflict, "a box has the clone %s; end the run, or destroy the sandbox, first", r.Name)
}

// remove takes the record last, so that it can be repeated. repo is nil if that is gone.
func (c *Clones) remove(ctx context.Context, repo *clone.Repo, r *record) error {
	_, err := c.engine.Client.VolumeRemove(ctx, r.volume(), client.VolumeRemoveOptions{})
	if errdefs.IsConflict(err) {
		return inUse(r)
	} else if err != nil && !errdefs.IsNotFound(err) {
		return fault.Engine("remove the clone "+r.Name, err)
	}
	if err := c.engine.RemoveState(ctx, r.owner()); err != nil {
		return err
	}
	if repo != nil {
		if err := repo.Forget(ctx, r.ID); err != nil {
			return err
		}
	}
	return fault.Records(os.Remove(c.file(r.Repository, r.Name)))
}
