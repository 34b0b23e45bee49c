package work

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"boxbuild/internal/box/clone"
)

// A Restrictor returns what the projects in a repository keep from a box with this runtime. Its HideUnder is not nil.
type Restrictor func(repository, runtime string) (Withheld, error)

// Sync brings the repository's current branch into a clone.
func (c *Clones) Sync(ctx context.Context, dir, name string, restrict Restrictor) (result clone.Synced, err error) {
	err = c.transfer(ctx, dir, name, func(repo *clone.Repo, r *record) error {
		// A discard that is waiting for an answer has already reported what the clone holds, so that must not change.
		release, err := c.lockShared(r)
		if err != nil {
			return err
		}
		defer release()
		opts := clone.SyncOptions{Name: name, Record: c.recorder(r)}
		if opts.Hidden, opts.Private, err = c.excludedNow(r, restrict); err != nil {
			return err
		}
		scratch, done, err := repo.Preview(ctx)
		if err != nil {
			return err
		}
		defer done()
		p := c.placeOf(r, writable)
		defer p.close(ctx)
		_, received, err := fetch(ctx, scratch, r, p, onlyNew)
		if err != nil {
			return err
		}
		if result, err = received.Sync(ctx, opts, p.runner(writable)); err != nil {
			return fmt.Errorf("cannot sync the clone %s: %w", name, err)
		}
		return nil
	})
	return result, err
}

// excludedNow combines the rules that the clone was made with and its projects' current rules.
func (c *Clones) excludedNow(r *record, restrict Restrictor) (hidden, private []string, err error) {
	now, err := restrict(r.Repository, r.Box.Runtime)
	if err != nil {
		return nil, nil, err
	}
	now.Hide, now.Private = r.Withheld.Hide, slices.Concat(r.Withheld.Private, now.Private)
	for _, file := range r.Withheld.Hidden {
		now.Hidden = append(now.Hidden, filepath.Join(r.Repository, file))
	}
	for dir, patterns := range r.Withheld.HideUnder {
		now.HideUnder[dir] = slices.Concat(patterns, now.HideUnder[dir])
	}
	return c.excluded(now, r.Repository)
}
