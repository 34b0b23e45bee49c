package build

import (
	"context"
	"errors"
	"fmt"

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
