package build

import (
	"context"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"boxbuild/internal/cache"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/kind"
)

// Find returns the reference of the box's image in the engine, or "" if there is
// none. For a box that allows a fallback, it may be the last fallback image.
func (c *Client) Find(ctx context.Context, box *Box) (string, error) {
	store, err := c.images(ctx)
	if err != nil {
		return "", err
	}
	if found, err := store.Find(ctx, box.Ref); found != nil || err != nil {
		return box.Ref, err
	}
	if last, known := cache.LastFallback(box.Ref); known && box.fallback {
		if found, err := store.Find(ctx, last.Ref); found != nil || err != nil {
			c.notef("using a drifted image (%s); 'boxbuild image' tries the pins again", strings.Join(last.Drift, "; "))
			return last.Ref, err
		}
	}
	return "", nil
}

// Ensure is [Client.Find], with a pull or a build if the engine has no image.
func (c *Client) Ensure(ctx context.Context, box *Box) (string, error) {
	if ref, err := c.Find(ctx, box); ref != "" || err != nil {
		return ref, err
	}
	image, err := c.Image(ctx, ImageOptions{}, box)
	if err != nil {
		return "", err
	}
	return image.Ref, nil
}

// Pull pulls a prebuilt image, unless the engine has it.
func (c *Client) Pull(ctx context.Context, ref string) error {
	if _, err := reference.ParseAnyReference(ref); err != nil {
		return kind.Invalidf("%q is not an image's name: %v", ref, err)
	}
	store, err := c.images(ctx)
	if err != nil {
		return err
	}
	if found, err := store.Find(ctx, ref); found != nil || err != nil {
		return err
	}
	if c.opts.Offline || images.IsOwnRef(ref) {
		return fmt.Errorf("the engine has no image %s: load or build it first", ref)
	}
	c.notef("pulling %s", ref)
	return store.Engine.Pull(ctx, ref, c.opts.Notify)
}
