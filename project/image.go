package project

import (
	"cmp"
	"context"
	"errors"

	"boxbuild/build"
	"boxbuild/internal/agent"
	"boxbuild/internal/box/plan"
	"boxbuild/pins"
	"boxbuild/runtime"
)

// ImageOptions choose the image of a project's box. The zero value is the locked one.
type ImageOptions struct {
	// Choice departs from the lock, as with another Agent or Platform.
	Choice build.Choice
	// Ready names an image to use instead. It is pulled if it is missing.
	Ready string
}

// FindImage returns the reference of the box's image, which need not exist yet, and its agent.
// It never builds or pulls, so for a Ready image the agent is zero.
func (p *Project) FindImage(ctx context.Context, client *build.Client, opts ImageOptions) (string, pins.Agent, error) {
	if opts.Ready != "" {
		return opts.Ready, pins.Agent{}, nil
	}
	if !opts.Choice.Fallback {
		name, err := p.name(ctx, client, opts.Choice)
		return name.Ref, name.Pins.Agent, err
	}
	box, err := p.Select(ctx, client, opts.Choice)
	if err != nil {
		return "", pins.Agent{}, err
	}
	// Whoever uses the image reports an engine that is missing.
	substitute, _ := client.Find(ctx, box)
	return cmp.Or(substitute, box.Ref), box.Pins.Agent, nil
}

// Build builds, loads or pulls the images that the engine lacks, of the box and of spec's services, and sets spec.Image.
func (p *Project) Build(ctx context.Context, client *build.Client, opts ImageOptions, spec *runtime.Spec) (err error) {
	var box *build.Box
	if opts.Ready == "" {
		if box, err = p.Select(ctx, client, opts.Choice); err != nil {
			return err
		}
		// A provider that the agent cannot use should cost no build.
		chosen := plan.Provider{Name: spec.Network.Provider, URL: spec.Network.ProviderURL}
		if _, err := chosen.For(agent.Choice(box.Pins.Agent).Row()); err != nil {
			return err
		}
	}
	for _, service := range spec.Services {
		if service.Image == "" {
			continue
		}
		if err := client.EnsureService(ctx, service.Image); err != nil {
			return err
		}
	}
	if box == nil {
		spec.Image = opts.Ready
		return client.Pull(ctx, opts.Ready)
	}
	spec.Image, err = client.Ensure(ctx, box)
	return err
}

// BuildOnDemand calls start, which makes a box of *spec. If that fails for lack of an image, it
// calls [Project.Build] and then start again. So a box that has its image starts sooner, and a
// request that is refused costs no build. An empty spec.Image is first set by [Project.FindImage].
func (p *Project) BuildOnDemand(ctx context.Context, client *build.Client, opts ImageOptions, spec *runtime.Spec, start func() error) (err error) {
	if spec.Image == "" {
		if spec.Image, _, err = p.FindImage(ctx, client, opts); err != nil {
			return err
		}
	}
	if err := start(); !errors.Is(err, runtime.ErrImageNotFound) {
		return err
	}
	if err := p.Build(ctx, client, opts, spec); err != nil {
		return err
	}
	return start()
}
