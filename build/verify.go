package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"boxbuild/internal/cache"
	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/lock"
	"boxbuild/internal/text"
	"boxbuild/internal/verify"
	"boxbuild/pins"
)

// VerifyOptions say what to check beyond the lock and its graph.
type VerifyOptions struct {
	// Choice is the box that the image should be. Its Overrides only say which
	// image to look at: they are drift. With no Platform, that is the image's.
	Choice
	// Image is a name in the engine or in a registry, or an archive's path. The
	// default is the engine's image for the Choice, if it has one.
	Image string
	// RequireImage makes the report incomplete if there is no image to check.
	RequireImage bool
	// NoImage checks none, neither the box's nor a service's, and needs no engine. The
	// report has those checks as skipped.
	NoImage bool
	// Upstream downloads every pin again, and checks its hash and that it is not yanked.
	Upstream bool
	// Rebuild builds the box again with no cache, and compares every file, generated
	// ones too. With no image it builds twice. Nothing goes to the engine.
	Rebuild bool
	// NoCache reads every layer and artifact again, in place of their cached file lists.
	NoCache bool
	// Source has the Go files that the lock was compiled from, if any.
	Source fs.FS
}

// Verify compares a declaration with its lock, the lock with the build graph,
// and an image's files with the pinned artifacts. Nothing from the image is run.
// It builds only for Rebuild, or to learn what an added apt package's script does to
// programs. Drift goes in the report, and is not an error.
//
// The image of each service must have its locked digest, and be one that the platform's engine takes.
// It is looked for in the engine, the cache and its registry. If it is in none, the report is incomplete.
func (c *Client) Verify(ctx context.Context, d pins.Declaration, l pins.Lock, opts VerifyOptions) (_ *Report, err error) {
	r := &Report{Version: 1, Status: statusOK, Box: opts.Box, Platform: opts.Platform, Differences: []Difference{}, Unreachable: []Unreachable{}}
	if r.Platform == "" && !opts.NoImage {
		if r.Platform, err = c.Platform(ctx); err != nil {
			return nil, err
		}
	}
	var differences []verify.Difference
	for _, p := range slices.Concat(lock.Check(d, l), lock.CheckProject(opts.Dir, l), damage(opts.Source, l)) {
		differences = append(differences, verify.Difference{Kind: p.Kind, Pin: p.Pin, Wanted: p.Wanted, Found: p.Found})
	}
	r.checked(checkLock, "matches the declaration", differences)
	if !r.OK() {
		// Without a valid lock, there is nothing to compare the graph and the image with.
		r.skipped(checkGraph, "the lock must be updated first")
		r.skipped(checkImage, "the lock must be updated first")
		if len(d.ServiceImages) > 0 {
			r.skipped(checkServices, "the lock must be updated first")
		}
		return r, nil
	}

	fetcher, err := c.fetcher()
	if err != nil {
		return nil, err
	}
	v := &verify.Verifier{Fetcher: fetcher}
	if !opts.NoCache {
		v.Records = records.Default()
	}
	image, absence, err := c.openImage(ctx, v, l, opts)
	if err != nil {
		return nil, err
	}
	if opts.Platform == "" && image != nil && slices.Contains(pins.Platforms(), image.Platform) {
		opts.Platform = image.Platform
	}
	var boxes []pins.Box
	for _, locked := range l.Boxes {
		boxes = append(boxes, harness.Completed(locked))
	}
	var box *Box
	opts.Overrides = nil
	if image != nil || opts.Rebuild || opts.Upstream {
		if box, err = c.Select(ctx, l, opts.Choice); err != nil {
			return nil, err
		}
		r.Box, r.Platform, boxes = box.Pins.Name, box.Pins.Platform, append(boxes, box.Pins)
	}

	// Checking every box takes milliseconds. The selected one may have been resolved only now.
	if differences, err = verify.Graphs(ctx, boxes); err != nil {
		return nil, err
	}
	r.checked(checkGraph, "every source is pinned, and no step has a network", differences)

	if image == nil {
		r.skipped(checkImage, "no image was checked: "+absence)
		if opts.RequireImage {
			r.incomplete()
		}
	} else {
		result, err := v.Check(ctx, image, box.Pins, box.inputs(box.Pins.Downloads()))
		if err != nil {
			return nil, err
		}
		if result.NeedsBuild() {
			if err := c.acceptScripted(ctx, result, box, opts.NoCache); err != nil {
				return nil, err
			}
		}
		r.Image = &VerifiedImage{image.Name, image.DiffIDs, result.Compared, result.Uncompared}
		r.checked(checkImage, fmt.Sprintf("%d files equal their pins; %d generated files have no reference", result.Compared, result.Uncompared), result.Differences)
		// A failed cleanup of the cache does not affect the result.
		_ = cache.Tidy(fetcher, box.Pins)
	}
	if err := c.verifyServices(ctx, v, l, opts, r); err != nil {
		return nil, err
	}
	if opts.Rebuild {
		if err := c.verifyRebuild(ctx, v, image, box, r); err != nil {
			return nil, err
		}
	}
	if opts.Upstream {
		return r, c.verifyUpstream(ctx, fetcher, box, r)
	}
	return r, nil
}

// openImage returns no image, and the reason, where the caller named none and the engine has none.
func (c *Client) openImage(ctx context.Context, v *verify.Verifier, l pins.Lock, opts VerifyOptions) (image *verify.Image, absence string, err error) {
	if opts.NoImage {
		return nil, "none was asked for", nil
	}
	if opts.Image != "" {
		image, err = v.Open(ctx, opts.Image, opts.Platform, c.connectEngine)
		return image, "", err
	}
	// A fallback image is the one in use, and the one whose drift matters most.
	opts.Fallback = true
	box, err := c.Select(ctx, l, opts.Choice)
	if err != nil {
		return nil, "", err
	}
	switch ref, err := c.Find(ctx, box); {
	case errors.Is(err, engine.ErrUnavailable):
		return nil, "there is no container engine, and no archive or registry was named", nil
	case err != nil || ref == "":
		return nil, "the engine has none for these pins and this harness ('boxbuild image' builds it)", err
	default:
		image, err = v.Open(ctx, ref, opts.Platform, c.connectEngine)
		return image, "", err
	}
}

func (c *Client) verifyUpstream(ctx context.Context, fetcher *fetch.Fetcher, box *Box, r *Report) error {
	c.notef("downloading every pin of %s for %s again", box.Pins.Name, box.Pins.Platform)
	upstream, err := verify.Upstream(ctx, fetcher, box.inputs(box.Pins.Artifacts()), box.Pins.Platform)
	if err != nil {
		return err
	}
	r.checked(checkUpstream, fmt.Sprintf("%d pins can be fetched with their hashes", upstream.Served), upstream.Differences)
	r.unreached(upstream.Unreachable, text.Count(len(upstream.Unreachable), "pin")+" could not be reached, which is not drift")
	return nil
}

// verifyServices adds no check for a box whose services have no image of their own.
func (c *Client) verifyServices(ctx context.Context, v *verify.Verifier, l pins.Lock, opts VerifyOptions, r *Report) error {
	if len(l.Declaration.ServiceImages) == 0 {
		return nil
	} else if opts.NoImage {
		r.skipped(checkServices, "no image was checked: none was asked for")
		return nil
	}
	box, err := l.Box(r.Box, r.Platform)
	if err != nil {
		return kind.Invalidf("%w", err)
	}
	store, err := c.imagesFor(ctx, box.Platform)
	if err != nil {
		return err
	}
	result, err := v.Services(ctx, box.ServiceImages, box.Platform, store)
	if err != nil {
		return err
	}
	r.checked(checkServices, fmt.Sprintf("the locked digest, on %s: %s", box.Platform, strings.Join(result.Checked, ", ")), result.Differences)
	r.unreached(result.Unreachable, text.Count(len(result.Unreachable), "image")+" could not be found; 'boxbuild pins fetch' caches what a registry has")
	return nil
}

// imagesFor returns nil if there is no engine, or it is for another platform and so would not run the box.
func (c *Client) imagesFor(ctx context.Context, platform pins.Platform) (*images.Store, error) {
	store, err := c.images(ctx)
	if errors.Is(err, engine.ErrUnavailable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if own, err := c.Platform(ctx); own != platform {
		return nil, err
	}
	return store, nil
}
