package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/fetch"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

func newCacheCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show and prune downloads, images and builders",
		Long: `Show and prune what boxbuild keeps in order to be fast. All of it can be made again.

Each build also bounds it unasked: downloads go after 30 days without use or
beyond 2 GiB, and all but the 20 newest images go. What a project uses stays.`,
		Example: "  boxbuild cache list\n  boxbuild cache prune",
	}
	cmd.AddCommand(newCacheListCommand(a), newCachePruneCommand(a))
	return cmd
}

type cacheOptions struct {
	imageFlags
	all, dryRun, json bool
}

func newCacheListCommand(a *app) *cobra.Command {
	var o cacheOptions
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show what is kept, and how large it is",
		Long:    "Show what is kept. Images share layers, so together they take less than their sizes add up to.",
		Example: "  boxbuild cache list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cache, err := o.cache(cmd.Context(), a)
			if err != nil {
				return err
			}
			items, err := cache.List(cmd.Context())
			if err != nil {
				return err
			}
			return o.print(a, items)
		},
	}
	o.addChoice(cmd)
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func newCachePruneCommand(a *app) *cobra.Command {
	var o cacheOptions
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove what the current pins do not need",
		Long: `Remove the downloads, images and builder containers that neither the selected box
nor any of your projects needs, and list them. An image that a container uses
stays. State volumes, clones, sandboxes and a buildkitd of your own are never touched.`,
		Example: "  boxbuild cache prune --dry-run\n  boxbuild cache prune --harness starter\n  boxbuild cache prune --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cache, err := o.cache(cmd.Context(), a)
			if err != nil {
				return err
			}
			items, err := cache.Prune(cmd.Context(), o.dryRun)
			if printErr := o.print(a, items); err == nil {
				err = printErr
			}
			return err
		},
	}
	o.addChoice(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "also remove what the current pins and your projects need")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would go")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *cacheOptions) cache(ctx context.Context, a *app) (c cache.Cache, err error) {
	if !o.all {
		box, err := o.box(ctx, a)
		if err != nil {
			return c, err
		}
		c.Refs, c.Artifacts = cache.Used("")
		c.Refs, c.Artifacts = append(c.Refs, box.Ref), append(c.Artifacts, box.Pins.Downloads()...)
		if o.opened != nil {
			// Every folder with no file uses the stock box.
			stock, err := o.client(a).Select(ctx, pins.Locked(), build.Choice{Box: box.Pins.Name, Platform: box.Pins.Platform, Harness: o.harnessChoice()})
			if err != nil {
				return c, err
			}
			c.Refs, c.Artifacts = append(c.Refs, stock.Ref), append(c.Artifacts, stock.Pins.Downloads()...)
		}
	}
	if c.Engine, err = a.images(ctx); err != nil {
		a.notef("images and builders are left out: %v", err)
	}
	c.Notify = a.note
	c.Fetcher, err = fetch.New(fetch.Options{Offline: true})
	return c, err
}

func (o *cacheOptions) print(a *app, items []cache.Item) error {
	if o.json {
		return a.printJSON(struct {
			Version int          `json:"version"`
			Items   []cache.Item `json:"items"`
		}{1, append([]cache.Item{}, items...)})
	}
	if len(items) == 0 {
		_, err := fmt.Fprintln(a.stdout, "nothing")
		return err
	}
	var rows [][]string
	for _, item := range items {
		size, age := "-", "-"
		if item.Bytes > 0 {
			size = units.HumanSize(float64(item.Bytes))
		}
		if !item.Made.IsZero() {
			age = units.HumanDuration(time.Since(item.Made))
		}
		rows = append(rows, []string{item.Kind, item.Name, size, age, strconv.FormatBool(item.Current)})
	}
	return text.Table(a.stdout, []string{"KIND", "NAME", "SIZE", "AGE", "CURRENT"}, rows)
}
