package work

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
)

// Sync brings the repository's current branch into a clone.
func (c *Clones) Sync(ctx context.Context, dir, name string) (result clone.Synced, err error) {
	err = c.transfer(ctx, dir, name, func(repo *clone.Repo, r *record) error {
		// A discard that is waiting for an answer has already reported what the clone holds, so that must not change.
		release, err := c.lockShared(r)
		if err != nil {
			return err
		}
		defer release()
		opts := clone.SyncOptions{Name: name, Record: c.recorder(r)}
		if opts.Hidden, opts.Private, err = c.excludedNow(r); err != nil {
			return err
		}
		preview, done, err := repo.Preview(ctx)
		if err != nil {
			return err
		}
		defer done()
		_, received, err := c.fetch(ctx, preview, r, onlyNew)
		if err != nil {
			return err
		}
		if result, err = received.Sync(ctx, opts, c.runner(r, false)); err != nil {
			return fmt.Errorf("cannot sync the clone %s: %w", name, err)
		}
		return nil
	})
	return result, err
}

// excludedNow combines the rules that the clone was made with and its projects' current rules.
func (c *Clones) excludedNow(r *record) (hidden, private []string, err error) {
	spec := container.Spec{
		Image: r.Box.Image, Runtime: r.Box.Runtime, Network: container.Network{Mode: container.NetworkNone},
		Hide: r.Withheld.Hide, Private: r.Withheld.Private,
	}
	for _, file := range r.Withheld.Hidden {
		spec.Hidden = append(spec.Hidden, filepath.Join(r.Repository, file))
	}
	if spec, err = container.Restrict(c.engine.StateDir, spec, []string{r.Repository}, true); err != nil {
		return nil, nil, err
	}
	for dir, patterns := range r.Withheld.HideUnder {
		spec.HideUnder[dir] = slices.Concat(patterns, spec.HideUnder[dir])
	}
	return c.staysBehind(spec, r.Repository)
}
