package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"boxbuild/internal/files"
	"boxbuild/internal/verify"
)

// verifyRebuild compares an image with a build that uses no cache. With no
// image, an ordinary build takes its place.
func (c *Client) verifyRebuild(ctx context.Context, v *verify.Verifier, image *verify.Image, box *Box, r *Report) (err error) {
	if image == nil {
		c.notef("building %s, to have an image to compare with", box.Ref)
		if image, err = c.buildToArchive(ctx, box, false); err != nil {
			return err
		}
	}
	c.notef("building %s again, with no cache", box.Ref)
	again, err := c.buildToArchive(ctx, box, true)
	if err != nil {
		return err
	}
	differences, err := v.Rebuilt(ctx, image, again, box.Pins, box.inputs(box.Pins.Downloads()))
	if err != nil {
		return err
	}
	r.checked(checkRebuild, fmt.Sprintf("a build with no cache gives the same %d layers", len(again.DiffIDs)), differences)
	return nil
}

// acceptScripted drops the differences that a build of the pins has too. With no such build, they stay.
func (c *Client) acceptScripted(ctx context.Context, result *verify.Result, box *Box, noCache bool) error {
	c.notef("building %s, to tell what its packages' install scripts change from drift", box.Ref)
	built, err := c.buildToArchive(ctx, box, noCache)
	if err != nil {
		c.notef("their changes count as drift, since the build failed: %v", err)
		return context.Cause(ctx)
	}
	return result.AcceptScripted(ctx, built)
}

// buildToArchive builds to a temporary file and reads that, which leaves the engine's image and tag alone.
func (c *Client) buildToArchive(ctx context.Context, box *Box, noCache bool) (*verify.Image, error) {
	dir, remove, err := files.TempDir(os.TempDir(), "boxbuild-rebuild-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = remove() }()
	archive := Archive{Format: "oci", Path: filepath.Join(dir, "image.tar"), Compression: "uncompressed"}
	if _, err := c.Image(ctx, ImageOptions{Archives: []Archive{archive}, NoCache: noCache}, box); err != nil {
		return nil, err
	}
	return verify.FromArchive(ctx, archive.Path, box.Pins.Platform)
}
