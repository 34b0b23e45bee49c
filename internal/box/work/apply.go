package work

import (
	"cmp"
	"context"
	"slices"

	"boxbuild/internal/box/clone"
)

// ApplyOptions says where the work goes.
type ApplyOptions struct {
	// Branch names a new branch, which is not checked out. The default is the current one.
	Branch string
}

// Apply brings a clone's work into its repository.
func (c *Clones) Apply(ctx context.Context, dir, name string, opts ApplyOptions) (w Work, result clone.Applied, err error) {
	repo, err := c.open(ctx, dir)
	if err = cmp.Or(checkName(name), err); err != nil {
		return w, result, err
	}
	for _, held := range []string{"", name} {
		unlock, err := c.lock(ctx, repo.Dir, held)
		if err != nil {
			return w, result, err
		}
		defer unlock()
	}
	r, err := c.find(repo.Dir, name)
	if err != nil {
		return w, result, err
	}
	w, received, err := c.fetch(ctx, repo, r)
	if err == nil {
		err = c.markHostRuns(r, w.Files)
	}
	if err != nil {
		return w, result, err
	}

	var earlier []string
	for _, o := range r.Offers {
		earlier = append(earlier, o.Tip)
	}
	result, err = received.Apply(ctx, clone.ApplyOptions{
		Name: name, Branch: opts.Branch, Earlier: earlier, Warn: c.engine.Warn,
		Offer: func(tip string) error {
			r.Offers = append(slices.Clone(r.Offers[max(0, len(r.Offers)+1-maxOffers):]), offer{State: received.State, Tip: tip})
			return c.save(r)
		},
	})
	if err != nil || result.Outcome == clone.Conflict {
		return w, result, err
	}
	if w.Status == Unapplied && len(w.Left) == 0 {
		w.Status = Applied
	}
	// This outlasts a rebase. Without it the work still counts as applied while its commit is on a branch.
	r.Offers[len(r.Offers)-1].Done = true
	if err := c.save(r); err != nil {
		c.engine.Warn("%v", err)
	}
	return w, result, nil
}
