package cli

import (
	"context"
	"fmt"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"boxbuild/internal/dirs"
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
		Short: "Download every input of a build, and the services' images, into the cache",
		Long: `Download every input of a build and the image of each service, check them against
their pins, and print the cache folder. Copy that folder to a machine with no network,
and 'boxbuild image --offline' and 'boxbuild run --offline' work from it.
XDG_CACHE_HOME says where the folder is.`,
		Example: `  boxbuild pins fetch
  XDG_CACHE_HOME=/media/stick boxbuild pins fetch --platform linux/amd64,linux/arm64
  boxbuild pins fetch --offline    # is the cache complete and intact?`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	addSomeChoiceFlags(cmd, &o.imageFlags, "file", "box", "platform", "agent", "harness", "build-arg")
	cmd.Flags().BoolVar(&o.offline, "offline", false, "download nothing: only check that the cache has every input")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the folder and what it holds as JSON")
	return cmd
}

// fetchedBox counts the files of one platform, without the harness and the services' images.
type fetchedBox struct {
	Platform pins.Platform `json:"platform"`
	Files    int           `json:"files"`
	Bytes    int64         `json:"bytes"`
	// Services has each service's image, by its digest.
	Services map[string]string `json:"services,omitempty"`
}

func (o *pinsFetchOptions) run(ctx context.Context, a *app) error {
	choices, err := o.choices()
	if err != nil {
		return err
	}
	// Selecting also caches the indexes' answers that it needed.
	boxes, err := o.boxes(ctx, a, choices...)
	if err != nil {
		return err
	}
	var fetched []fetchedBox
	for _, box := range boxes {
		fetched = append(fetched, announceFetch(a, box.Pins))
		if err := o.client(a).Fetch(ctx, box); err != nil {
			return err
		}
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
		}{1, dir, boxes[0].Pins.Name, fetched})
	}
	_, err = fmt.Fprintln(a.stdout, dir)
	return err
}

func announceFetch(a *app, box pins.Box) fetchedBox {
	total := fetchedBox{Platform: box.Platform, Services: map[string]string{}}
	for _, s := range box.ServiceImages {
		total.Services[s.Name] = s.Pinned()
	}
	for _, artifact := range box.Downloads() {
		if artifact.Size > 0 {
			total.Files, total.Bytes = total.Files+1, total.Bytes+artifact.Size
		}
	}
	a.notef("%s on %s takes %d files, %s", box.Name, box.Platform, total.Files, units.HumanSize(float64(total.Bytes)))
	if box.Base != "" {
		a.notef("the base image is not among them: the builder must be able to get %s", box.Base)
	}
	return total
}
