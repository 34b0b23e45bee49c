package container

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// This file finds out what an image holds. It asks the image and not a lock, since a box may
// run on an image that was pulled, loaded or derived from one of ours.

//go:embed inbox/packages.py
var packagesScript string

const (
	packagesTimeout  = 2 * time.Minute
	maxPackagesBytes = 32 << 20
	// packagesCommand leaves out Python's site module, through which a package could run code.
	packagesCommand = `[ -x /usr/bin/python3 ] && [ -r /var/lib/dpkg/status ] || exec echo null; exec /usr/bin/python3 -ISc "$@"`
)

// listedPackages are the files from which setup.sh installs.
var listedPackages = []string{contract.Stacks + "/*.txt", contract.PoetryPins}

// RecordPackages makes sure that the history knows what the image with this ID holds. The first
// time, that takes a container under this OCI runtime. It warns of a failure, and the next box tries again.
func (e *Engine) RecordPackages(ctx context.Context, imageID, runtime string) {
	if imageID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, packagesTimeout)
	defer cancel()
	err := e.History().KeepContents(ctx, imageID, func() (history.Contents, error) {
		return e.contentsOf(ctx, TaskBox{Image: imageID, User: plan.ImageUser, Runtime: runtime})
	})
	if err != nil {
		e.warnOfHistory(fmt.Errorf("cannot list the image's packages: %w", err))
	}
}

// A listing is a call of [Engine.RecordPackages] that goes on beside a run's box.
type listing struct {
	done   chan struct{}
	cancel context.CancelFunc
}

func (r *run) recordPackages(ctx context.Context) {
	if r.entry == nil {
		return
	}
	// ctx ends with the box, so this bounds the wait after a short command. A listing that
	// is cut off is made by a later box, and then serves this entry too.
	ctx, cancel := WithGracePeriod(ctx, StopGrace)
	r.listing = &listing{make(chan struct{}), cancel}
	go func() {
		defer close(r.listing.done)
		r.e.RecordPackages(ctx, r.plan.ImageID, r.plan.Box.Confinement.Runtime)
	}()
}

// awaitPackages gives the listing up at a signal.
func (r *run) awaitPackages() {
	if r.listing != nil {
		awaitOrSignal(context.Background(), r.listing.done, r.opts.Signals)
		r.listing.cancel()
		<-r.listing.done
	}
}

func (e *Engine) contentsOf(ctx context.Context, box TaskBox) (c history.Contents, err error) {
	image, err := e.Client.ImageInspect(ctx, box.Image)
	if err != nil {
		return c, fault.Engine("inspect the image", err)
	}
	// Another image's programs are not started unasked.
	if image.Config == nil || image.Config.Labels[contract.LabelBox] == "" {
		return history.Contents{Unknown: "boxbuild did not build the image"}, nil
	}
	row, err := agent.FromLabels(image.Config.Labels)
	if err != nil {
		return c, err
	}
	layers, err := e.layersOf(ctx, box.Image)
	if err != nil {
		return c, err
	}
	if c.Packages, err = e.packagesInFiles(ctx, box); err != nil {
		return c, err
	} else if c.Packages == nil {
		c.Unknown = "the image lacks the system's Python or dpkg's records"
	}
	for i, p := range c.Packages {
		if p.Kind == string(pins.KindPython) {
			c.Packages[i].Name = pins.Requirement{Name: p.Name}.Project()
		}
	}
	addAgent(&c, row, layers)
	addConda(&c, image.Config.Env, layers)
	return c, nil
}

// packagesInFiles returns nil for an image that cannot run the script. The cache
// spares a container for each further state folder.
func (e *Engine) packagesInFiles(ctx context.Context, box TaskBox) ([]history.Package, error) {
	args := append([]string{packagesScript}, listedPackages...)
	return records.Once(records.Default(), "packages", []any{box.Image, args}, func() (packages []history.Package, err error) {
		out := text.Head{Limit: maxPackagesBytes, Full: fault.ErrOutputLimit}
		if err = e.RunTask(ctx, Task{Box: box, Script: packagesCommand, Args: args, Streams: Streams{Stdout: &out}}); err == nil {
			err = json.Unmarshal(out.Bytes(), &packages)
		}
		return packages, err
	})
}

// layersOf returns the descriptions of the layers that boxbuild made.
func (e *Engine) layersOf(ctx context.Context, image string) (layers []string, err error) {
	found, err := e.Client.ImageHistory(ctx, image)
	for _, item := range found.Items {
		if description, ours := strings.CutPrefix(item.CreatedBy, contract.LayerPrefix); ours {
			layers = append(layers, description)
		}
	}
	return layers, fault.Engine("read the image's history", err)
}

// addAgent leaves the version empty for a team's own agent, and for an image that has lost its history.
func addAgent(c *history.Contents, row agent.Agent, layers []string) {
	// The agent's own tarball would be there twice.
	c.Packages = slices.DeleteFunc(c.Packages, func(p history.Package) bool { return p.Path == contract.Agent })
	if row.Custom() && slices.ContainsFunc(c.Packages, func(p history.Package) bool { return p.Name == row.Command && !p.Listed }) {
		return
	}
	found := history.Package{Kind: history.KindAgent, Name: row.Name}
	for _, layer := range layers {
		if releases := contract.ReleasesOf(layer); len(releases) == 1 && releases[0].Name == row.Command {
			found.Version = releases[0].Version
		}
	}
	c.Packages = append(c.Packages, found)
}

func addConda(c *history.Contents, env, layers []string) {
	var named, unnamed bool
	for _, layer := range layers {
		if description, ok := strings.CutPrefix(layer, contract.CondaLayer); ok {
			for _, r := range contract.ReleasesOf(description) {
				named, c.Packages = true, append(c.Packages, history.Package{Kind: string(pins.KindConda), Name: r.Name, Version: r.Version, Path: contract.Conda})
			}
			// Earlier releases only counted these.
			unnamed = unnamed || strings.Contains(description, " small packages ")
		}
	}
	hasConda := slices.ContainsFunc(env, func(v string) bool { return strings.Contains(v, contract.CondaChosen) })
	if unnamed || hasConda && !named {
		c.Unknown = "the image does not name all its conda packages"
	}
}
