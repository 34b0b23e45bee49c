package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/internal/build"
	"boxbuild/internal/text"
)

func newCacheCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show and prune downloads, images and builders",
		Long: `Show and prune what boxbuild keeps in order to be fast. All of it can be made again.

Each build also bounds it unasked: downloads go after 30 days without use or
beyond 2 GiB, and all but the 20 newest images go.`,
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
		Long: `Remove the downloads, images and builder containers that the selected box does not
need, and list them. An image that a container uses stays. State volumes,
sandboxes and a buildkitd of your own are never touched.`,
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
	cmd.Flags().BoolVar(&o.all, "all", false, "also remove what the current pins need")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would go")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *cacheOptions) cache(ctx context.Context, a *app) (cache build.Cache, err error) {
	cache.Site = o.site(a)
	if !o.all {
		if cache.Current, err = o.plan(ctx, a); err != nil {
			return cache, err
		}
	}
	if cache.Engine, err = a.images(ctx); err != nil {
		a.notef("images and builders are left out: %v", err)
	}
	return cache, nil
}

func (o *cacheOptions) print(a *app, items []build.Item) error {
	if o.json {
		return a.printJSON(struct {
			Version int          `json:"version"`
			Items   []build.Item `json:"items"`
		}{1, append([]build.Item{}, items...)})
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
