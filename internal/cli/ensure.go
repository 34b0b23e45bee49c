package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"boxbuild/internal/build"
	"boxbuild/internal/images"
)

// ref names the image that ensure would use. It never builds or pulls.
func (f *imageFlags) ref(ctx context.Context, a *app) (string, error) {
	if f.image != "" {
		return f.image, nil
	}
	plan, err := f.plan(ctx, a)
	if err != nil {
		return "", err
	}
	if store, err := a.images(ctx); err == nil {
		if ref, err := f.present(ctx, a, store, plan); ref != "" || err != nil {
			return ref, err
		}
	}
	return plan.Ref, nil
}

// present returns the plan's image or its last fallback, if the engine has one.
func (f *imageFlags) present(ctx context.Context, a *app, store *images.Store, plan *build.Plan) (string, error) {
	if found, err := store.Find(ctx, plan.Ref); found != nil || err != nil {
		return plan.Ref, err
	}
	if last, known := f.site(a).LastFallback(plan); known && f.fallback {
		if found, err := store.Find(ctx, last.Ref); found != nil || err != nil {
			a.notef("using a drifted image (%s); 'boxbuild image' tries the pins again", strings.Join(last.Drift, "; "))
			return last.Ref, err
		}
	}
	return "", nil
}

// ensure returns an image that the engine has, after a build or a pull if need be.
func (f *imageFlags) ensure(ctx context.Context, a *app) (string, error) {
	if f.image != "" {
		return f.image, f.pull(ctx, a)
	}
	return f.build(ctx, a, false)
}

// rebuild builds the selected image again, with no build cache.
func (f *imageFlags) rebuild(ctx context.Context, a *app) (string, error) {
	if f.image != "" {
		return "", usagef("%s is a ready image, which boxbuild cannot rebuild: leave out --image and BOXBUILD_IMAGE", f.image)
	}
	return f.build(ctx, a, true)
}

func (f *imageFlags) build(ctx context.Context, a *app, noCache bool) (string, error) {
	plan, err := f.plan(ctx, a)
	if err != nil {
		return "", err
	}
	options, err := f.buildOptions(a)
	if err != nil {
		return "", err
	}
	if options.Engine, err = a.images(ctx); err != nil {
		return "", err
	}
	if !noCache {
		if ref, err := f.present(ctx, a, options.Engine, plan); ref != "" || err != nil {
			return ref, err
		}
	}
	options.NoCache, options.Fallback = noCache, f.fallback
	outcome, err := f.site(a).Build(ctx, []*build.Plan{plan}, options)
	if err != nil {
		return "", err
	}
	return outcome.Plans[0].Ref, nil
}

func (f *imageFlags) pull(ctx context.Context, a *app) error {
	if _, err := reference.ParseAnyReference(f.image); err != nil {
		return usagef("--image %q is not an image's name: %v", f.image, err)
	}
	store, err := a.images(ctx)
	if err != nil {
		return err
	}
	if found, err := store.Find(ctx, f.image); found != nil || err != nil {
		return err
	}
	if f.offline || images.IsOwnRef(f.image) {
		return fmt.Errorf("the engine has no image %s: load or build it first, or leave out --image", f.image)
	}
	a.notef("pulling %s", f.image)
	return store.Engine.Pull(ctx, f.image, a.note)
}
