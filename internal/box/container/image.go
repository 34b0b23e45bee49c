package container

import (
	"context"
	"slices"

	"github.com/containerd/errdefs"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

// image is what a box's image can do for the runtime.
type image struct {
	forwardsPorts bool
	agent         agent.Agent
	digest        string
}

// inspectImage refuses, as invalid, an image that is too new.
func (e *Engine) inspectImage(ctx context.Context, ref string) (image, error) {
	found, err := e.Client.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return image{}, noImage(ref, err)
	} else if err != nil || found.Config == nil {
		return image{agent: agent.Default}, fault.Engine("inspect the image", err)
	}
	version, err := contract.VersionOf(found.Config.Labels)
	if err != nil {
		return image{}, fault.Invalid("cannot run the image %s: %w", ref, err)
	}
	row, err := agent.FromLabels(found.Config.Labels)
	if err != nil {
		return image{}, fault.Invalid("cannot run the image %s: %w", ref, err)
	}
	// A derived image inherits the label, and may replace the entrypoint.
	return image{agent: row, digest: found.ID, forwardsPorts: version >= 1 && slices.Equal(found.Config.Entrypoint, []string{contract.Entrypoint})}, nil
}

func noImage(image string, err error) error {
	return fault.Of(fault.ErrImageNotFound, "the engine has no image %s; 'boxbuild image' builds the box (%w)", image, err)
}
