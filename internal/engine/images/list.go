package images

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
)

const (
	// keep is how many images stay after a build, besides those that containers
	// and projects use. They share all layers below the first that differs.
	keep = 20
	// keepGateways is the same for gateways, which share nothing. Each version of boxbuild has its own.
	keepGateways = 5
	// abandoned is the age at which no load can still be under way.
	abandoned = time.Hour
)

// Image is one of boxbuild's own tags.
type Image struct {
	Found
	Ref  string
	Size int64
	// Drift says why the image is not the pinned one, if it is not.
	Drift string
	// A service's image is neither of these.
	box, gateway bool
}

func (i Image) loading() bool { return strings.HasPrefix(i.Ref, loadingPrefix) }

// NewestBox returns the reference of any box's image, or "" if none is found.
func (s *Store) NewestBox(ctx context.Context) string {
	images, _ := s.List(ctx)
	for _, image := range images {
		// One that is still loading may have only a box's first layers.
		if image.box && !image.loading() {
			return image.Ref
		}
	}
	return ""
}

// List returns the tags that boxbuild made, newest first. The names that users
// gave with --tag are theirs, and are left out.
func (s *Store) List(ctx context.Context) ([]Image, error) {
	listed, err := s.Engine.ImageList(ctx, client.ImageListOptions{Filters: client.Filters{}.Add("reference", Repository+":*")})
	if err != nil {
		return nil, fmt.Errorf("cannot list the images of the engine at %s: %w", s.Engine.Host(), err)
	}
	var images []Image
	for _, summary := range listed.Items {
		for _, ref := range summary.RepoTags {
			// Podman spells the registry out.
			ref = strings.TrimPrefix(strings.TrimPrefix(ref, implied), "localhost/")
			// A service's image has no label of ours.
			box, gateway := summary.Labels[contract.LabelBox] != "", summary.Labels[contract.LabelGateway] != ""
			if !IsOwnRef(ref) || !box && !gateway && !strings.HasPrefix(ref, servicePrefix) && !strings.HasPrefix(ref, loadingPrefix) {
				continue
			}
			found, err := s.Find(ctx, ref)
			if err != nil {
				return nil, err
			}
			if found != nil {
				images = append(images, Image{Found: *found, Ref: ref, Size: summary.Size, Drift: summary.Labels[contract.LabelDrift], box: box, gateway: gateway})
			}
		}
	}
	slices.SortStableFunc(images, func(a, b Image) int { return b.Tagged.Compare(a.Tagged) })
	return images, nil
}

// Trim keeps the images from growing without bound: it removes the oldest, and
// what killed builds left. It never removes current or those that are in use.
func (s *Store) Trim(ctx context.Context, current string, inUse ...string) error {
	images, err := s.List(ctx)
	images = slices.DeleteFunc(images, func(image Image) bool { return slices.Contains(inUse, image.Ref) })
	for _, ref := range surplus(images, current, time.Now()) {
		// One that a container uses is refused, and stays.
		_ = s.Remove(ctx, ref)
	}
	return err
}

func surplus(newestFirst []Image, current string, now time.Time) (refs []string) {
	kept, gateways := 0, 0
	for _, image := range newestFirst {
		old := now.Sub(image.Tagged) > abandoned && !image.Tagged.IsZero()
		switch {
		case image.loading():
		case image.gateway:
			gateways++
			old = gateways > keepGateways
		default:
			kept++
			old = kept > keep
		}
		if old && image.Ref != current {
			refs = append(refs, image.Ref)
		}
	}
	return refs
}
