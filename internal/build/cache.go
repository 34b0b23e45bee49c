package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/errdefs"

	"boxbuild/internal/builder"
	"boxbuild/internal/dirs"
	"boxbuild/internal/fetch"
	"boxbuild/internal/images"
)

// derivedDirs hold what was worked out from downloads and indexes. Any of their
// files can go at any time. The stars stand for the version of a format.
var derivedDirs = []string{"records-*", "verify-*", printedDir, "downloads/apt-*", "downloads/tools"}

// Cache is all that builds leave on this machine and in its engine.
type Cache struct {
	Site *Site
	// Engine is nil if there is none.
	Engine *images.Store
	// Current is the plan whose things a prune keeps. Nil keeps nothing.
	Current *Plan
}

// Item is a part of the cache.
type Item struct {
	// Kind is "downloads", "derived", "image" or "builder".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Bytes is 0 where the engine does not say.
	Bytes   int64     `json:"bytes"`
	Made    time.Time `json:"made,omitzero"`
	Current bool      `json:"current"`

	remove func(context.Context) error
}

// List returns everything, whether current or not.
func (c Cache) List(ctx context.Context) ([]Item, error) {
	var current []string
	if c.Current != nil {
		last, _ := c.Site.LastFallback(c.Current)
		current = []string{c.Current.Ref, last.Ref}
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
			remove: func(ctx context.Context) error { return c.Engine.Remove(ctx, image.Ref) },
		})
	}
	builders, err := builder.Containers(ctx, c.Engine.Engine)
	for _, b := range builders {
		items = append(items, Item{
			Kind: "builder", Name: b.Name, Current: b.Pinned && c.Current != nil,
			remove: func(ctx context.Context) error { return b.Remove(ctx, c.Engine.Engine) },
		})
	}
	return items, err
}

func (c Cache) files() ([]Item, error) {
	fetcher, err := c.Site.Fetcher()
	if err != nil {
		return nil, err
	}
	var prune fetch.PruneOptions
	var derivedAge time.Duration
	if c.Current != nil {
		// The records that the current plan rests on were used a moment ago.
		prune.Keep, derivedAge = append(prune.Keep, c.Current.Box), time.Minute
	}
	all, usageErr := fetcher.Usage()
	unneeded, pruneErr := fetcher.Prune(fetch.PruneOptions{Keep: prune.Keep, DryRun: true})
	derived, sweepErr := sweep(derivedAge, true)
	if err := errors.Join(usageErr, pruneErr, sweepErr); err != nil {
		return nil, err
	}

	in := func(files int, dir string) string { return fmt.Sprintf("%d files in %s", files, dir) }
	items := []Item{
		{Kind: "downloads", Name: in(all.Files-unneeded.Files, fetcher.Dir()), Bytes: all.Bytes - unneeded.Bytes, Current: true},
		{Kind: "downloads", Name: in(unneeded.Files, fetcher.Dir()), Bytes: unneeded.Bytes, remove: func(context.Context) error {
			_, err := fetcher.Prune(prune)
			return err
		}},
		{Kind: "derived", Name: in(derived.Files, filepath.Dir(fetcher.Dir())), Bytes: derived.Bytes, remove: func(context.Context) error {
			_, err := sweep(derivedAge, false)
			return err
		}},
	}
	return slices.DeleteFunc(items, func(item Item) bool { return item.Bytes == 0 }), nil
}

// Prune removes what is not current, and returns it.
func (c Cache) Prune(ctx context.Context, dryRun bool) ([]Item, error) {
	items, err := c.List(ctx)
	var removed []Item
	for _, item := range items {
		if item.Current {
			continue
		}
		var failed error
		if !dryRun {
			failed = item.remove(ctx)
		}
		switch {
		case errdefs.IsConflict(failed):
			c.Site.Notify(fmt.Sprintf("%s stays, because a container uses it", item.Name))
		case failed != nil:
			err = errors.Join(err, fmt.Errorf("cannot remove %s: %w", item.Name, failed))
		default:
			removed = append(removed, item)
		}
	}
	return removed, err
}

func sweep(unusedFor time.Duration, dryRun bool) (fetch.Usage, error) {
	return sweepFolders(derivedDirs, unusedFor, dryRun)
}

// sweepFolders removes the files that have not been written for a while.
func sweepFolders(patterns []string, unusedFor time.Duration, dryRun bool) (freed fetch.Usage, err error) {
	cache, err := dirs.Cache()
	if err != nil {
		return freed, err
	}
	var folders []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(cache), pattern)
		folders = append(folders, matches...)
	}
	for _, name := range folders {
		// A file or folder that has gone meanwhile is no fault.
		_ = filepath.WalkDir(filepath.Join(cache, name), func(path string, entry fs.DirEntry, walkErr error) error {
			if walkErr != nil {
				return nil
			}
			info, statErr := entry.Info()
			if statErr != nil || info.IsDir() || time.Since(info.ModTime()) < unusedFor {
				return nil
			}
			freed.Files, freed.Bytes = freed.Files+1, freed.Bytes+info.Size()
			if !dryRun {
				err = errors.Join(err, os.RemoveAll(path))
				// The folders above it go too, as far as they are empty.
				for dir := filepath.Dir(path); dir != cache && os.Remove(dir) == nil; {
					dir = filepath.Dir(dir)
				}
			}
			return nil
		})
	}
	return freed, err
}
