package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/registry"
)

// pushedImages reads images from their registries, all for one architecture.
type pushedImages struct {
	// architecture, if empty, becomes that of the box's image.
	architecture string
	transport    http.RoundTripper
}

// inspect also returns the image's name with its digest.
func (p *pushedImages) inspect(ctx context.Context, ref string) (string, ocispec.Image, error) {
	pinned, image, err := registry.Inspect(ctx, ref, cmp.Or(p.architecture, "amd64"), p.transport)
	switch {
	case errors.Is(err, registry.ErrMissing):
		err = fault.Of(fault.ErrImageNotFound, "%s is not in its registry, where a cluster would pull it; push it, as 'boxbuild image --push --tag NAME' does for a box", ref)
	case err != nil:
		err = fmt.Errorf("cannot read the image %.200s from its registry: %w; check its name, and run 'docker login' if it is private", ref, err)
	case p.architecture != "" && image.Architecture != p.architecture:
		err = fault.Invalid("the image %s is for %.20s, and the Pod for %s; push one for that platform", ref, image.Architecture, p.architecture)
	}
	return pinned, image, err
}

func (p *pushedImages) inspectBox(ctx context.Context, ref string) (string, container.Image, error) {
	pinned, image, err := p.inspect(ctx, ref)
	if err != nil {
		return "", container.Image{}, err
	}
	if image.Config.Labels[contract.LabelBox] == "" {
		return "", container.Image{}, fault.Invalid("the image %s is not a box; 'boxbuild image --push' builds and pushes one", pinned)
	}
	p.architecture = image.Architecture
	box, err := container.ImageOf(pinned, "", image.Config)
	return pinned, box, err
}

func (p *pushedImages) inspectGateway(ctx context.Context, ref string) (string, error) {
	pinned, image, err := p.inspect(ctx, ref)
	if err == nil && image.Config.Labels[contract.LabelGateway] == "" {
		err = fault.Invalid("the image %s is not a gateway; 'boxbuild image --push' pushes one beside the box", pinned)
	}
	return pinned, err
}

// inspectServices names each image by its digest.
func (p *pushedImages) inspectServices(ctx context.Context, spec Spec) (map[string]plan.Service, error) {
	pinned := map[string]string{}
	all, err := completeServices(spec, func(name, ref string) (ocispec.ImageConfig, error) {
		byDigest, image, err := p.inspect(ctx, ref)
		pinned[name] = byDigest
		return image.Config, err
	})
	for name, s := range all {
		s.Image = pinned[name]
		all[name] = s
	}
	return all, err
}
