package build

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/cache"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/serviceimage"
	"boxbuild/pins"
)

// EnsureService gives the engine the image of a service, unless it has it. An image that is
// named by its digest is loaded from the cache if [Client.Fetch] has put it there. Any other is
// pulled. Either way, package runtime then finds it by ref.
func (c *Client) EnsureService(ctx context.Context, ref string) error {
	if !strings.Contains(ref, "@") {
		return c.Pull(ctx, ref)
	}
	store, err := c.images(ctx)
	if err != nil {
		return err
	}
	fetcher, err := fetch.CacheOnly()
	if err != nil {
		return err
	}
	if found, err := serviceimage.Find(ctx, store, fetcher, ref); found != nil || err != nil {
		return err
	}
	switch err = c.loadService(ctx, store, fetcher, ref); {
	case err == nil || ctx.Err() != nil:
		return err
	case c.opts.Offline && errors.Is(err, serviceimage.ErrNotCached):
		return fault.Errorf("the engine has no image %s, and %w. Leave out %s, or run `boxbuild pins fetch` for the engine's platform "+
			"on a machine with a network, and copy its cache folder here", ref, err, fault.Field("Options.Offline"))
	case c.opts.Offline:
		return fmt.Errorf("cannot load %s from the cache: %w", ref, err)
	case !errors.Is(err, serviceimage.ErrNotCached):
		c.notef("cannot load %s from the cache: %v", ref, err)
	}
	return c.Pull(ctx, ref)
}

func (c *Client) loadService(ctx context.Context, store *images.Store, fetcher *fetch.Fetcher, ref string) error {
	platform, err := c.Platform(ctx)
	if err != nil {
		return err
	}
	image, err := serviceimage.InCache(ctx, fetcher, ref, platform)
	if err != nil {
		return err
	}
	release, err := cache.LockLoad(ctx, ref, c.opts.Notify)
	defer release()
	if err != nil {
		return err
	}
	if found, err := serviceimage.FindLoaded(ctx, store, fetcher, ref); found != nil || err != nil {
		return err
	}
	c.notef("loading %s from the cache", ref)
	tag, err := image.Load(ctx, store)
	if err != nil {
		return err
	}
	if err := trim(ctx, store, tag); err != nil {
		c.notef("the image is loaded, but older ones could not be removed: %v", err)
	}
	return nil
}

// fetchServices continues after a failure.
func (c *Client) fetchServices(ctx context.Context, fetcher *fetch.Fetcher, box pins.Box) (err error) {
	for _, s := range box.ServiceImages {
		err = errors.Join(err, serviceimage.Fetch(ctx, fetcher, s, box.Platform, func(image *serviceimage.Image) {
			c.notef("the image of the service %s on %s takes %s", s.Name, box.Platform, units.HumanSize(float64(image.Size())))
			if image.Platform != box.Platform {
				c.notef("%s is only for %s: an engine on %s needs emulation to run it", s.Ref, image.Platform, box.Platform)
			}
		}))
	}
	return err
}
