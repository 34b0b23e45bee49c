package builder

import (
	"context"
	"fmt"

	"github.com/containerd/errdefs"
	moby "github.com/moby/moby/client"

	"boxbuild/internal/engine"
)

// Container is a builder that [Connect] made in the engine.
type Container struct {
	// Name is that of both the container and its cache volume.
	Name  string
	Image string
	// Pinned is false for a custom image, or for that of another release of boxbuild.
	Pinned bool
}

// Containers lists the builders in the engine by their cache volumes, which
// remain when a container is removed by hand.
func Containers(ctx context.Context, eng *engine.Client) ([]Container, error) {
	volumes, err := eng.VolumeList(ctx, moby.VolumeListOptions{Filters: moby.Filters{}.Add("label", label)})
	if err != nil {
		return nil, fmt.Errorf("list the builders: %w", err)
	}
	var found []Container
	for _, v := range volumes.Items {
		found = append(found, Container{Name: v.Name, Image: v.Labels[label], Pinned: v.Labels[label] == pinnedImage})
	}
	return found, nil
}

// Remove stops the builder and deletes its cache. The next build makes both again.
func (c Container) Remove(ctx context.Context, eng *engine.Client) error {
	found, err := eng.ContainerInspect(ctx, c.Name, moby.ContainerInspectOptions{})
	if err == nil && found.Container.Config.Labels[label] == c.Image {
		_, err = eng.ContainerRemove(ctx, found.Container.ID, moby.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	}
	if err == nil || errdefs.IsNotFound(err) {
		_, err = eng.VolumeRemove(ctx, c.Name, moby.VolumeRemoveOptions{})
	}
	if err != nil && !errdefs.IsNotFound(err) {
		return fmt.Errorf("remove the builder %s: %w", c.Name, err)
	}
	return nil
}
