package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/internal/dirs"
	"boxbuild/internal/fetch"
	"boxbuild/internal/harness"
	"boxbuild/pins"
)

type pinsFetchOptions struct {
	imageFlags
	json bool
}

func newPinsFetchCommand(a *app) *cobra.Command {
	var o pinsFetchOptions
	cmd := &cobra.Command{
		Use:   "fetch",
		Short: "Download every input of a build into the cache",
		Long: `Download every input of a build, check it against its pin, and print the cache
folder. Copy that folder to a machine with no network, and 'boxbuild image
--offline' builds from it. XDG_CACHE_HOME says where the folder is.`,
		Example: `  boxbuild pins fetch
  XDG_CACHE_HOME=/media/stick boxbuild pins fetch --platform linux/amd64,linux/arm64
  boxbuild pins fetch --offline    # is the cache complete and intact?`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	borrowChoiceFlags(cmd, &o.imageFlags, "box", "platform", "harness", "build-arg")
	cmd.Flags().BoolVar(&o.offline, "offline", false, "download nothing: only check that the cache has every input")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the folder and what it holds as JSON")
	return cmd
}

// fetchedBox counts the files of one platform, the harness aside.
type fetchedBox struct {
	Platform pins.Platform `json:"platform"`
	Files    int           `json:"files"`
	Bytes    int64         `json:"bytes"`
}

func (o *pinsFetchOptions) run(ctx context.Context, a *app) error {
	platforms, err := o.platforms(ctx, a, true)
	if err != nil {
		return err
	}
	var fetched []fetchedBox
	for _, platform := range platforms {
		box, err := o.fetch(ctx, a, platform)
		if err != nil {
			return err
		}
		fetched = append(fetched, box)
	}
	dir, err := dirs.Cache()
	if err != nil {
		return err
	}
	if o.json {
		return a.printJSON(struct {
			Version   int          `json:"version"`
			Dir       string       `json:"dir"`
			Box       string       `json:"box"`
			Platforms []fetchedBox `json:"platforms"`
		}{1, dir, o.boxName, fetched})
	}
	_, err = fmt.Fprintln(a.stdout, dir)
	return err
}

func (o *pinsFetchOptions) fetch(ctx context.Context, a *app, platform pins.Platform) (fetchedBox, error) {
	total := fetchedBox{Platform: platform}
	choice, err := o.choice(platform)
	if err != nil {
		return total, err
	}
	// Planning also leaves in the cache what it had to ask of the indexes.
	plan, err := o.site(a).Plan(ctx, choice)
	if err != nil {
		return total, err
	}
	fetcher, err := o.site(a).Fetcher()
	if err != nil {
		return total, err
	}
	for _, input := range fetch.Inputs(plan.Box) {
		total.Files, total.Bytes = total.Files+1, total.Bytes+input.Size
	}
	a.notef("%s on %s takes %d files, %s", plan.Box.Name, platform, total.Files, units.HumanSize(float64(total.Bytes)))
	if plan.Box.Base != "" {
		a.notef("the base image is not among them: the builder must be able to get %s", plan.Box.Base)
	}

	// One run fetches all that can be had, and names all that cannot.
	err = fetcher.All(ctx, plan.Box)
	if plan.Box.Harness.Commit != "" {
		source, harnessErr := harness.Select(ctx, choice.Harness, plan.Box.Harness)
		if harnessErr == nil {
			_, harnessErr = source.Archive(ctx, fetcher)
		}
		err = errors.Join(err, harnessErr)
	}
	return total, err
}
