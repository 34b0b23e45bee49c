package work

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/fault"
)

const (
	// listTimeout keeps one clone, whose settings can make git hang, from blocking a list.
	listTimeout = 2 * time.Minute
	// engineConcurrency limits the boxes that a list runs at once.
	engineConcurrency = 4
	// clusterConcurrency limits the Pods that a command has at once in a namespace. Most of their time is spent waiting.
	clusterConcurrency = 10
)

// A site is an engine, or a namespace of a cluster.
type site struct{ engine, context, namespace string }

// List returns the work of the clones of the repository that holds dir, or for "" of all.
func (c *Clones) List(ctx context.Context, dir string) ([]Work, error) {
	if dir != "" {
		repo, err := c.open(ctx, dir)
		if err != nil {
			return nil, err
		}
		dir = repo.Dir
	}
	records := slices.DeleteFunc(c.records(), func(r *record) bool { return dir != "" && r.Repository != dir })
	all, sites := make([]Work, len(records)), map[site][]int{}
	for i, r := range records {
		all[i] = r.describe()
		at := site{r.Engine, all[i].Context, all[i].Namespace}
		if r.Claim == nil {
			at = site{} // Only the current engine is asked.
		}
		sites[at] = append(sites[at], i)
	}
	// A site that does not answer delays no other, and its own clones only once.
	var reading sync.WaitGroup
	for at, indexes := range sites {
		reading.Go(func() {
			var group errgroup.Group
			group.SetLimit(clusterConcurrency)
			if at == (site{}) {
				group.SetLimit(engineConcurrency)
			}
			up, down := context.WithCancelCause(ctx)
			defer down(nil)
			for _, i := range indexes {
				group.Go(func() error {
					err := context.Cause(up)
					if err == nil {
						all[i], err = summarize(ctx, records[i], c.placeOf(records[i], readOnly))
					}
					if errors.Is(err, fault.ErrUnavailable) {
						down(err)
					}
					if err != nil {
						all[i].Error = c.engine.Namer.Error(err)
					}
					return nil
				})
			}
			_ = group.Wait()
		})
	}
	reading.Wait()
	return all, context.Cause(ctx)
}

// summarize returns a clone's work without its files. With an error, that has the status Unknown.
func summarize(ctx context.Context, r *record, p place) (Work, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, errors.New("reading it takes too long; 'boxbuild work diff' waits for it"))
	defer cancel()
	w := r.describe()
	repo, err := clone.Open(ctx, r.Repository)
	if err == nil {
		w, err = preview(ctx, repo, r, p, onlyNew, nil)
	}
	w.Files = nil
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return w, err
}
