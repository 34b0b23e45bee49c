package verify

import (
	"context"
	"errors"
	"fmt"

	"boxbuild/internal/engine/images"
	"boxbuild/internal/fault"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/registry"
	"boxbuild/internal/serviceimage"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// ServiceResult has each service's image in one of its lists.
type ServiceResult struct {
	// Checked says where each sound one was found, as in "db in the engine".
	Checked     []string
	Differences []Difference
	Unreachable []Unreachable
}

// Services checks that the image which each service would run has the locked digest, and
// is available for the platform. store is nil unless there is an engine of that platform.
func (v *Verifier) Services(ctx context.Context, services []pins.ServiceImage, platform pins.Platform, store *images.Store) (*ServiceResult, error) {
	r := &ServiceResult{}
	for _, s := range services {
		var found *images.Found
		var err error
		if store != nil {
			if found, err = serviceimage.Find(ctx, store, v.Fetcher, s.Pinned()); err != nil {
				return nil, err
			}
		}
		place, actual := "in the engine", pins.Platform("")
		if found != nil {
			actual = pins.Platform(found.Platform)
		} else if place, actual, err = v.serviceElsewhere(ctx, s.Pinned(), platform); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		other, unavailable := errors.AsType[*serviceimage.PlatformError](err)
		switch pin := (owner{pins.KindService, s.Name}); {
		case unavailable:
			r.Differences = append(r.Differences, pin.differs("", "an image for "+string(platform), other.Offered+" "+place))
		case errors.Is(err, registry.ErrMismatch):
			r.Differences = append(r.Differences, pin.differs("", s.Digest, "other content "+place))
		case err != nil:
			reason := fmt.Sprintf("%s is not in the engine or intact in the cache, and its registry: %s", s.Pinned(), fault.NamerOf(ctx).Error(err))
			if errors.Is(err, registry.ErrMissing) {
				reason += "; push it again, or move the pin with 'boxbuild pins update service'"
			}
			r.Unreachable = append(r.Unreachable, Unreachable{pins.KindService, s.Name, text.Clean(reason)})
		case actual != platform:
			// It is the locked image, and an engine takes it, as a Mac's does one that is published only for amd64.
			r.Checked = append(r.Checked, fmt.Sprintf("%s %s (for %s, so it needs emulation)", s.Name, place, text.Clean(string(actual))))
		default:
			r.Checked = append(r.Checked, s.Name+" "+place)
		}
	}
	return r, nil
}

// serviceElsewhere looks where a run would get an image that the engine lacks.
func (v *Verifier) serviceElsewhere(ctx context.Context, ref string, wanted pins.Platform) (place string, actual pins.Platform, err error) {
	switch cached, err := serviceimage.InCache(ctx, v.Fetcher, ref, wanted); {
	case err == nil:
		return "in the cache", cached.Platform, nil
	case errors.As(err, new(*serviceimage.PlatformError)):
		return "in the cache", "", err
	case v.Fetcher.Offline():
		return "", "", web.ErrOffline
	}
	image, err := serviceimage.InRegistry(ctx, v.Fetcher, ref, wanted)
	if err == nil {
		actual = image.Platform
	}
	return "in its registry", actual, err
}
