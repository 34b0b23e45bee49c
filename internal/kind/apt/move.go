package apt

import (
	"context"
	"fmt"
	"time"

	"boxbuild/internal/imagename"
	"boxbuild/internal/kind"
	"boxbuild/internal/registry"
)

// moveBase takes the image that a base's tag names now, and the newest snapshot that
// no longer changes. Those two decide all of the box's packages.
func moveBase(ctx context.Context, j *kind.Job, name string) error {
	system := j.Next.Declaration.Boxes[name]
	if system.Base == "" {
		return nil
	}
	// A base that has only a digest has nothing to follow.
	if image := imagename.Split(system.Base); image.Tag != "" {
		now, err := registry.Digest(ctx, image.Tagged(), j.Fetcher.Web().HTTP().Transport)
		if err != nil {
			return fmt.Errorf("cannot look for a newer base image %s: %w", image.Tagged(), err)
		}
		system.Base = image.WithDigest(now.String())
	}
	system.Snapshot = max(system.Snapshot, time.Now().UTC().Add(-snapshotLag).Truncate(time.Hour).Format(TimeLayout))
	j.Next.Declaration.Boxes[name] = system
	for i := range j.Next.Boxes {
		if box := &j.Next.Boxes[i]; box.Name == name {
			box.Base, box.Snapshot = system.Base, system.Snapshot
		}
	}
	return nil
}
