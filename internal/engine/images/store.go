// Package images manages boxbuild's images in a container engine: it finds,
// loads, lists and prunes them.
package images

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/engine"
)

// Repository is the name under which boxbuild tags what it builds.
const Repository = "boxbuild"

const (
	loadingPrefix = Repository + ":loading-"
	servicePrefix = Repository + ":service-"
	// implied is the prefix that engines assume for a name without a slash.
	implied = "docker.io/library/"
)

// cleanupTime bounds what must still be done after an interrupt.
const cleanupTime = 20 * time.Second

// Store is the images of one engine.
type Store struct{ Engine *engine.Client }

// LoadingRef names an image that is not yet known to be complete. No command runs
// such an image.
func LoadingRef(id digest.Digest) string { return loadingPrefix + id.Encoded()[:16] }

// FullName spells one of boxbuild's tags as a containerd store keeps it.
func FullName(ref string) string { return implied + ref }

// Found is an image in the engine.
type Found struct {
	// ID is the config's digest, except in a containerd store.
	ID      digest.Digest
	DiffIDs []digest.Digest
	// Platform is like "linux/amd64".
	Platform string
	// Tagged is when the image last got a tag, or zero if the engine does not say.
	Tagged time.Time
}

// Partial reports whether a containerd store holds some layers only as another image's blobs, with
// another compression. It then gives no config, so no box starts. It does not say which blobs it lacks.
func (f Found) Partial() bool { return len(f.DiffIDs) == 0 }

// Find makes one engine call. It returns nil if there is no such image.
func (s *Store) Find(ctx context.Context, ref string) (*Found, error) {
	image, err := s.Engine.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look for the image %s in the engine at %s: %w", ref, s.Engine.Host(), err)
	}
	found := &Found{ID: digest.Digest("sha256:" + strings.TrimPrefix(image.ID, "sha256:")), Tagged: image.Metadata.LastTagTime}
	found.Platform = image.Os + "/" + image.Architecture
	for _, layer := range image.RootFS.Layers {
		found.DiffIDs = append(found.DiffIDs, digest.Digest(layer))
	}
	return found, nil
}

// Tag gives an image further names.
func (s *Store) Tag(ctx context.Context, ref string, tags []string) error {
	for _, tag := range tags {
		if _, err := s.Engine.ImageTag(ctx, client.ImageTagOptions{Source: ref, Target: tag}); err != nil {
			return fmt.Errorf("cannot tag the image as %s: %w", tag, err)
		}
	}
	return nil
}

// Untag drops a name from LoadingRef, even after an interrupt. If that fails,
// a later Trim does it.
func (s *Store) Untag(ctx context.Context, ref string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	_ = s.Remove(ctx, ref)
}

// Remove drops a name, and the image with its last one. The engine refuses
// that while a container uses the image.
func (s *Store) Remove(ctx context.Context, ref string) error {
	if strings.HasPrefix(ref, servicePrefix) {
		if err := s.checkUnplanned(ctx, ref); err != nil {
			return err
		}
	}
	_, err := s.Engine.ImageRemove(ctx, ref, client.ImageRemoveOptions{})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// checkUnplanned refuses an image that a box's plan names by its ID. The engine cannot know
// that a stopped sandbox needs it, since the containers of its services are gone.
func (s *Store) checkUnplanned(ctx context.Context, ref string) error {
	found, err := s.Find(ctx, ref)
	if found == nil {
		return err
	}
	boxes, err := s.Engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", plan.Label)})
	for _, box := range boxes.Items {
		if strings.Contains(box.Labels[plan.Label], found.ID.String()) {
			return errdefs.ErrConflict.WithMessage("a box has it as the image of a service")
		}
	}
	return err
}
