package work

import (
	"cmp"
	"context"
	"fmt"

	"boxbuild/internal/box/clone"
)

// ApplyOptions is documented as runtime.ApplyOptions.
type ApplyOptions struct {
	Branch string
	All    bool
}

// Apply brings a clone's work into its repository.
func (c *Clones) Apply(ctx context.Context, dir, name string, opts ApplyOptions) (w Work, result clone.Applied, err error) {
	err = c.transfer(ctx, dir, name, func(repo *clone.Repo, r *record) error {
		quarantine, done, err := repo.Quarantine(ctx)
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		defer done()
		scope := onlyNew
		if opts.All {
			scope = withDropped
		}
		p := c.placeOf(r, readOnly)
		defer p.close(ctx)
		var received *clone.Work
		if w, received, err = fetch(ctx, quarantine, r, p, scope); err != nil {
			return err
		} else if err := w.count(ctx, received); err != nil {
			return err
		} else if err := c.markHostRuns(r, w.Files); err != nil {
			return err
		}
		result, err = received.Apply(ctx, clone.ApplyOptions{Name: name, Branch: opts.Branch, Record: c.recorder(r), Warn: c.engine.Warn})
		if err != nil || result.Outcome == clone.Conflict {
			return err
		}
		// The work has arrived, so a failure here only leaves the status as it was.
		if held, err := received.Held(ctx); err == nil {
			w.Status, w.Dropped = statusOf(received, held), !held
		}
		return nil
	})
	return w, result, err
}

// transfer runs fn while nothing else applies to the repository or changes the clone's record.
func (c *Clones) transfer(ctx context.Context, dir, name string, fn func(*clone.Repo, *record) error) error {
	repo, err := c.open(ctx, dir)
	if err = cmp.Or(checkName(name), err); err != nil {
		return err
	}
	for _, held := range []string{"", name} {
		unlock, err := c.lock(ctx, repo.Dir, held)
		if err != nil {
			return err
		}
		defer unlock()
	}
	r, err := c.find(repo.Dir, name)
	if err != nil {
		return err
	}
	return fn(repo, r)
}
