package build

import (
	"context"
	"errors"
	"fmt"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/registry"
)

// ErrNoRegistry is the error for a box that the team does not share: its [Choice] has
// no Registry, or it has drifted, or has another agent or a harness of this machine's.
var ErrNoRegistry = errors.New("the box has no registry")

// Pushed returns the reference, by digest, of the box's image in the team's registry.
// It is the image that the lock records, even if its tag now points to another.
func (c *Client) Pushed(ctx context.Context, box *Box) (string, error) {
	if box.registry == "" {
		return "", ErrNoRegistry
	}
	name, config := box.registry+":"+box.tag(), box.recorded()
	repository, err := c.repository(box.registry)
	if err != nil {
		return "", err
	}
	manifests, err := repository.Manifests(ctx, box.tag())
	push := fmt.Sprintf("`boxbuild image --push --platform %s`", box.Pins.Platform)
	switch manifest, ok := manifests[config]; {
	case errors.Is(err, registry.ErrMissing):
		return "", fmt.Errorf("%s was never pushed; %s pushes it", name, push)
	case err != nil:
		return "", fmt.Errorf("cannot look up %s: %w; check the registry's name, and run `docker login` if it is private", name, err)
	case config == "":
		return "", fmt.Errorf("the lock has no digest to check %s against; %s records it", name, push)
	case !ok:
		return "", fmt.Errorf("refused %s: it is not the image that the lock records (config %s); find out who pushed it. %s replaces it", name, config, push)
	default:
		return box.registry + "@" + manifest.Digest.String(), nil
	}
}

// reusePushed returns the image in the team's registry, or nil if a push has to build it.
// So a teammate who lacks only the gateway of their boxbuild does not build the box.
func (j *job) reusePushed(ctx context.Context, boxes []*Box) *Image {
	if !j.Push || len(j.Tags) > 0 || len(j.files) > 0 || j.NoCache || len(j.CacheTo) > 0 || boxes[0].recorded() == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	image, err := j.findPushed(ctx, boxes)
	if err != nil {
		// The push reports what is wrong with the registry, or mends it.
		return nil
	}
	j.notef("%s has the box already", boxes[0].registry)
	return image
}

// findPushed fails unless the first box's tag has all of the boxes, whole and compressed as the job wants.
func (j *job) findPushed(ctx context.Context, boxes []*Box) (*Image, error) {
	repository, err := j.repository(boxes[0].registry)
	if err != nil {
		return nil, err
	}
	image := &Image{}
	if image.Digest, err = repository.Digest(ctx, boxes[0].tag()); err != nil {
		return nil, err
	}
	manifests, err := repository.Manifests(ctx, image.Digest.String())
	if err != nil {
		return nil, err
	}
	mediaType := ocispec.MediaTypeImageLayer + strings.TrimSuffix("+"+j.Compression, "+uncompressed")
	for _, box := range boxes {
		manifest, ok := manifests[box.recorded()]
		if !ok {
			return nil, registry.ErrMissing
		}
		layers, err := repository.Layers(ctx, manifest.Digest)
		if err != nil {
			return nil, err
		}
		for _, layer := range layers {
			if layer.MediaType != mediaType || !repository.Has(ctx, layer.Digest) {
				return nil, registry.ErrMissing
			}
		}
		config, err := repository.Config(ctx, box.recorded())
		if err != nil {
			return nil, err
		}
		image.Platforms = append(image.Platforms, PlatformImage{box, box.recorded(), config.RootFS.DiffIDs})
	}
	return image, nil
}
