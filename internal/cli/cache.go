package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/cache"
	"boxbuild/internal/cache/workspaces"
	"boxbuild/internal/fetch"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

func newCacheCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show and prune downloads, images, builders and the state of deleted folders",
		Long: `Show and prune what boxbuild keeps. Downloads, images and builders can be recreated.
A folder's state, history and checkpoints cannot, and are removed only once the
folder is gone. Each build also prunes automatically: it removes downloads that are
unused for 30 days or beyond 2 GiB, and all but the 20 newest images. What a project
uses stays.`,
		Example: "  boxbuild cache list\n  boxbuild cache prune",
	}
	cmd.AddCommand(newCacheListCommand(a), newCachePruneCommand(a))
	return cmd
}

type cacheOptions struct {
	imageFlags
	all, dryRun, json, yes bool
	gone                   []string
}

func newCacheListCommand(a *app) *cobra.Command {
	var o cacheOptions
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "Show what is kept, and how large it is",
		Long:    "Show what is kept. Images share layers, so their total is less than the sum of their sizes.",
		Example: "  boxbuild cache list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.with(cmd.Context(), a, func(items []cache.Item, _ workspaces.Workspaces) error { return o.print(a, items) })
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
stays. Clones, sandboxes and a buildkitd of your own are never touched.

For folders that were deleted or moved, it asks whether to remove their volumes,
history and checkpoints too. With no terminal and no --yes, those stay.`,
		Example: "  boxbuild cache prune --dry-run\n  boxbuild cache prune --harness starter\n  boxbuild cache prune --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.with(cmd.Context(), a, func(items []cache.Item, kept workspaces.Workspaces) error {
				return o.prune(cmd.Context(), a, items, kept)
			})
		},
	}
	o.addChoice(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "also remove what the current pins and your projects need")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "remove what is kept for folders that are gone, without asking")
	cmd.Flags().StringArrayVar(&o.gone, "gone", nil, "count each missing folder at or under `DIR` as gone, whatever its disk or user")
	_ = cmd.MarkFlagDirname("gone")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would be removed")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

// with lists everything that is kept, and calls fn while the items can be removed.
func (o *cacheOptions) with(ctx context.Context, a *app, fn func([]cache.Item, workspaces.Workspaces) error) (err error) {
	kept := workspaces.Workspaces{Notify: a.note}
	for _, dir := range o.gone {
		if dir == "" {
			return usagef("--gone takes a folder, such as /mnt/old-disk")
		}
		kept.Gone = append(kept.Gone, files.RealPath(dir))
	}
	built, err := o.cache(ctx, a)
	if err != nil {
		return err
	}
	items, err := built.List(ctx)
	if err != nil {
		return err
	}
	if kept.State, err = state.Default(); err != nil {
		return err
	}
	if built.Engine != nil {
		boxes, err := a.runtime(ctx)
		if err != nil {
			return err
		}
		kept.Engine, kept.RemoveVolumes = built.Engine.Engine, boxes.RemoveState
		logins, err := boxes.LoginVolumes(ctx)
		if err != nil {
			return err
		} else if len(logins) > 0 {
			items = append(items, cache.Item{Kind: "logins", Name: "shared-logins", Current: true, Volumes: logins, Note: "'boxbuild reset logins' removes them"})
		}
	}
	more, err := kept.List(ctx)
	if err != nil {
		return err
	}
	return fn(append(items, more...), kept)
}

func (o *cacheOptions) prune(ctx context.Context, a *app, items []cache.Item, kept workspaces.Workspaces) (err error) {
	isGone := func(item cache.Item) bool { return item.Gone }
	if gone := slices.DeleteFunc(slices.Clone(items), func(item cache.Item) bool { return !item.Gone }); len(gone) > 0 && !o.agree(ctx, a, gone) {
		items = slices.DeleteFunc(items, isGone)
	}
	if !o.dryRun {
		err = kept.Trim(ctx)
	}
	removed, pruneErr := cache.Prune(ctx, items, o.dryRun, a.note)
	return cmp.Or(errors.Join(pruneErr, err), o.print(a, removed))
}

// agree asks on stderr, which keeps stdout for what was removed.
func (o *cacheOptions) agree(ctx context.Context, a *app, gone []cache.Item) bool {
	folders := map[string]bool{}
	for _, item := range gone {
		folders[item.Name] = true
	}
	switch {
	case o.yes:
		return true
	case !a.canAsk(a.stderr):
		a.notef("the state of %s (deleted or moved) stays, since it cannot be recreated; 'boxbuild cache list' shows it, and --yes removes it", text.Count(len(folders), "folder"))
		return false
	case o.dryRun:
		return true
	}
	_ = printItems(a.stderr, gone)
	_, _ = fmt.Fprintf(a.stderr, "This cannot be recreated: the agent's logins and sessions, the services' data, private folders,\n"+
		"history and checkpoints of %s (deleted or moved). Remove it? [y/N] ", text.Count(len(folders), "folder"))
	yes, answered := a.answer(ctx)
	if !answered {
		_, _ = fmt.Fprintln(a.stderr)
	}
	return yes
}

func (o *cacheOptions) cache(ctx context.Context, a *app) (c cache.Cache, err error) {
	if !o.all {
		box, err := o.box(ctx, a)
		if err != nil {
			return c, err
		}
		c.Refs, c.Artifacts = cache.Used("")
		refs, downloads := cache.Needed(box.Ref, box.Pins)
		c.Refs, c.Artifacts = append(c.Refs, refs...), append(c.Artifacts, downloads...)
		if o.opened.Path() != "" {
			// Every folder with no file uses the stock box.
			stock, err := o.client(a).Select(ctx, pins.Locked(), build.Choice{Box: box.Pins.Name, Platform: box.Pins.Platform, Harness: o.harnessChoice()})
			if err != nil {
				return c, err
			}
			c.Refs, c.Artifacts = append(c.Refs, stock.Ref), append(c.Artifacts, stock.Pins.Downloads()...)
		}
		// With no binary for a gateway, no gateway's image is current.
		if gateway, err := o.client(a).GatewayRef(ctx); err == nil {
			c.Refs = append(c.Refs, gateway)
		}
	}
	if c.Engine, err = a.images(ctx); err != nil {
		a.notef("images, builders and volumes are left out: %v", err)
	}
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
	return printItems(a.stdout, items)
}

func printItems(w io.Writer, items []cache.Item) error {
	header := []string{"KIND", "NAME", "SIZE", "AGE", "CURRENT"}
	if slices.ContainsFunc(items, func(item cache.Item) bool { return item.Note != "" }) {
		header = append(header, "NOTE")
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
		rows = append(rows, []string{item.Kind, item.Name, size, age, strconv.FormatBool(item.Current), item.Note}[:len(header)])
	}
	return text.Table(w, header, rows)
}
