// Package cache lists and prunes what builds leave on this machine and in its engine.
package cache

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/errdefs"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/serviceimage"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// Cache is all that builds leave behind.
type Cache struct {
	Fetcher *fetch.Fetcher
	// Engine is nil if there is none.
	Engine *images.Store
	// Refs and Artifacts are current: a prune keeps them.
	Refs      []string
	Artifacts []pins.Artifact
}

// Item is a part of the cache.
type Item struct {
	// Kind is "downloads", "derived", "image", "builder", "history", "checkpoints", "state" or "logins".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Bytes is 0 where the engine does not say.
	Bytes   int64     `json:"bytes"`
	Made    time.Time `json:"made,omitzero"`
	Current bool      `json:"current"`
	// Gone marks data of a deleted folder. It cannot be recreated.
	Gone bool `json:"gone,omitempty"`
	// Note says why the folder is missing.
	Note    string   `json:"note,omitempty"`
	Volumes []string `json:"volumes,omitempty"`

	Remove func(context.Context) error `json:"-"`
}

// List returns everything, whether current or not.
func (c Cache) List(ctx context.Context) ([]Item, error) {
	var current []string
	for _, ref := range c.Refs {
		last, _ := LastFallback(ref)
		current = append(current, ref, last.Ref)
	}
	items, err := c.files()
	if err != nil || c.Engine == nil {
		return items, err
	}
	listed, err := c.Engine.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, image := range listed {
		items = append(items, Item{
			Kind: "image", Name: image.Ref, Bytes: image.Size, Made: image.Tagged, Current: slices.Contains(current, image.Ref),
			Remove: func(ctx context.Context) error { return c.Engine.Remove(ctx, image.Ref) },
		})
	}
	builders, err := builder.Containers(ctx, c.Engine.Engine)
	for _, b := range builders {
		items = append(items, Item{
			Kind: "builder", Name: b.Name, Current: b.Pinned && len(c.Refs) > 0,
			Remove: func(ctx context.Context) error { return b.Remove(ctx, c.Engine.Engine) },
		})
	}
	return items, err
}

func (c Cache) files() ([]Item, error) {
	fetcher, prune := c.Fetcher, fetch.PruneOptions{Keep: serviceimage.WithParts(c.Fetcher, c.Artifacts)}
	var derivedAge time.Duration
	if len(c.Refs) > 0 {
		// The records that the current box needs were used a moment ago.
		derivedAge = time.Minute
	}
	all, usageErr := fetcher.Usage()
	unneeded, pruneErr := fetcher.Prune(fetch.PruneOptions{Keep: prune.Keep, DryRun: true})
	derived, sweepErr := sweep(derivedFolders, derivedAge, true)
	if err := errors.Join(usageErr, pruneErr, sweepErr); err != nil {
		return nil, err
	}

	in := func(files int, dir string) string { return fmt.Sprintf("%d files in %s", files, dir) }
	items := []Item{
		{Kind: "downloads", Name: in(all.Files-unneeded.Files, fetcher.Dir()), Bytes: all.Bytes - unneeded.Bytes, Current: true},
		{Kind: "downloads", Name: in(unneeded.Files, fetcher.Dir()), Bytes: unneeded.Bytes, Remove: func(context.Context) error {
			_, err := fetcher.Prune(prune)
			return err
		}},
		{Kind: "derived", Name: in(derived.Files, filepath.Dir(fetcher.Dir())), Bytes: derived.Bytes, Remove: func(context.Context) error {
			_, err := sweep(derivedFolders, derivedAge, false)
			return err
		}},
	}
	return slices.DeleteFunc(items, func(item Item) bool { return item.Bytes == 0 }), nil
}

// Prune removes those of the items that are not current, and returns them. It calls notify for each that is in use.
func Prune(ctx context.Context, items []Item, dryRun bool, notify func(string)) (removed []Item, err error) {
	for _, item := range items {
		if item.Current {
			continue
		}
		failed := context.Cause(ctx)
		if failed != nil {
			return removed, failed
		} else if !dryRun {
			failed = item.Remove(ctx)
		}
		switch {
		case errors.Is(failed, fault.ErrConflict):
			notify(fmt.Sprintf("%s stays: %v", text.Clean(item.Name), failed))
		case errdefs.IsConflict(failed):
			notify(fmt.Sprintf("%s stays, because a container uses it", item.Name))
		case failed != nil:
			err = errors.Join(err, fmt.Errorf("cannot remove %s: %w", item.Name, failed))
		default:
			removed = append(removed, item)
		}
	}
	return removed, err
}
