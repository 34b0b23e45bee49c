// Package build joins the parts that make an image: it chooses the pins, has
// llb plan the graph, serves the fetched inputs to the solver, and falls back
// where that is allowed.
package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/builder"
	"boxbuild/internal/fetch"
	"boxbuild/internal/images"
	"boxbuild/internal/solve"
)

// Options say how to build, and where the image goes.
type Options struct {
	// Connect is called only if something must be built.
	Connect func(context.Context) (*builder.Builder, error)
	// Display starts the progress display, likewise.
	Display func() (*solve.Progress, error)

	// Engine takes the image, under the plan's Ref and Tags. It is nil when the
	// image goes elsewhere.
	Engine *images.Store
	Tags   []string
	// Push sends the image to the registries that Tags name.
	Push bool
	// Files are opened by the caller. Their Refs are filled in here.
	Files       []*solve.File
	Compression string

	CacheFrom, CacheTo []client.CacheOptionsEntry
	NoCache            bool
	// Fallback allows substitutes for the apt packages and the harness.
	Fallback bool
	// Describe asks for the digests even of an image that was there already.
	Describe bool
}

// Outcome is an image that now exists.
type Outcome struct {
	// Plans are those that were followed, which a fallback has changed.
	Plans []*Plan
	// Built is false if the engine had the image.
	Built bool
	solve.Result
}

// Build makes the image of one plan, or an index of several platforms' plans.
func (s *Site) Build(ctx context.Context, plans []*Plan, options Options) (*Outcome, error) {
	wanted := plans
	plans = slices.Clone(plans)
	for {
		outcome, err := s.attempt(ctx, plans, options)
		if err == nil {
			for i, plan := range plans {
				rememberFallback(wanted[i], plan)
			}
			return outcome, nil
		}
		missing, ok := errors.AsType[*unavailable](err)
		if !ok || !options.Fallback {
			return nil, err
		}
		i := slices.Index(plans, missing.plan)
		if plans[i], err = s.substitute(ctx, missing); err != nil {
			return nil, err
		}
	}
}

func (s *Site) attempt(ctx context.Context, plans []*Plan, options Options) (*Outcome, error) {
	reusable := options.Engine != nil && !options.NoCache && len(options.CacheTo) == 0
	if reusable {
		if outcome, err := s.reuse(ctx, plans[0], options); outcome != nil || err != nil {
			return outcome, err
		}
	}

	fetcher, err := s.Fetcher()
	if err != nil {
		return nil, err
	}
	inputs, err := newSupplier(ctx, fetcher, plans)
	if err != nil {
		return nil, err
	}

	if options.Engine != nil {
		release, err := s.lock(ctx, plans[0].Ref)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	if reusable {
		// Another process may have built it while this one waited.
		if outcome, err := s.reuse(ctx, plans[0], options); outcome != nil || err != nil {
			return outcome, err
		}
	}

	result, err := s.solve(ctx, plans, inputs, options)
	if err != nil {
		return nil, err
	}
	s.tidy(ctx, fetcher, plans[0], options.Engine, result)
	return &Outcome{Plans: plans, Built: true, Result: *result}, nil
}

func (s *Site) solve(ctx context.Context, plans []*Plan, inputs *supplier, options Options) (*solve.Result, error) {
	b, err := options.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = b.Close() }()
	progress, err := options.Display()
	if err != nil {
		return nil, err
	}
	s.display.Store(progress)
	defer func() {
		s.display.Store(nil)
		progress.Close()
	}()

	request := solve.Request{
		Builder:      b,
		Supply:       inputs.supply,
		Destinations: destinations(plans[0], options),
		CacheFrom:    options.CacheFrom,
		CacheTo:      options.CacheTo,
		NoCache:      options.NoCache,
		Progress:     progress,
	}
	for _, plan := range plans {
		request.Targets = append(request.Targets, solve.Target{Image: plan.Recipe, Base: plan.Box.Base})
	}
	return solve.Solve(ctx, request)
}

func destinations(plan *Plan, options Options) []solve.Destination {
	var all []solve.Destination
	if options.Engine != nil {
		all = append(all, &solve.Engine{Store: options.Engine, Refs: append([]string{plan.Ref}, options.Tags...)})
	}
	if options.Push {
		all = append(all, solve.Registry{Refs: options.Tags, Compression: options.Compression})
	}
	for _, file := range options.Files {
		if file.Refs = options.Tags; len(file.Refs) == 0 {
			file.Refs = []string{plan.Ref}
		}
		all = append(all, file)
	}
	return all
}

// reuse returns nil if the engine lacks the plan's image.
func (s *Site) reuse(ctx context.Context, plan *Plan, options Options) (*Outcome, error) {
	found, err := options.Engine.Find(ctx, plan.Ref)
	if found == nil {
		return nil, err
	}
	image := solve.Image{Platform: string(plan.Box.Platform), DiffIDs: found.DiffIDs}
	if options.Describe {
		facts, err := options.Engine.Engine.Facts(ctx)
		if err != nil {
			return nil, err
		}
		// A containerd store tells only the manifest's digest. If no record has
		// the config's, a build does, and BuildKit's cache makes that quick.
		if image.ConfigDigest = found.ID; facts.ContainerdStore && !recall(configOf, found.ID, &image.ConfigDigest) {
			return nil, nil
		}
	}
	outcome := &Outcome{Plans: []*Plan{plan}, Result: solve.Result{Images: []solve.Image{image}}}
	return outcome, options.Engine.Tag(ctx, plan.Ref, options.Tags)
}

// tidy follows a build, so that neither images nor downloads grow without bound.
func (s *Site) tidy(ctx context.Context, fetcher *fetch.Fetcher, plan *Plan, engine *images.Store, result *solve.Result) {
	_, err := fetcher.Tidy(plan.Box)
	_, sweepErr := sweep(fetch.DefaultMaxAge, false)
	err = errors.Join(err, sweepErr)
	if engine != nil {
		remember(configOf, result.Digest, result.Images[0].ConfigDigest)
		err = errors.Join(err, engine.Trim(ctx, plan.Ref))
	}
	if err != nil {
		s.Notify(fmt.Sprintf("the image is built, but older files could not be cleared away: %v", err))
	}
}
