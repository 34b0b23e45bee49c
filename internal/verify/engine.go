package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/client"

	"boxbuild/internal/engine"
	"boxbuild/pins"
)

// ErrNoImage means that the engine does not have an image.
var ErrNoImage = errors.New("no such image")

// FromEngine opens an image in the engine. platform chooses among several, and may be empty.
func (v *Verifier) FromEngine(ctx context.Context, e *engine.Client, ref string, platform pins.Platform) (*Image, error) {
	found, err := e.ImageInspect(ctx, ref)
	if errdefs.IsNotFound(err) {
		return nil, fmt.Errorf("%w in the engine: %s", ErrNoImage, ref)
	} else if err != nil {
		return nil, err
	}
	// The id cannot move to another image between two calls, as a tag can.
	id := found.ID
	var only []client.ImageSaveOption
	if wanted, err := platforms.Parse(string(platform)); err == nil && wanted.Architecture != found.Architecture {
		// Where this fails the engine has just the one, which is then reported as a difference.
		if other, err := e.ImageInspect(ctx, id, client.ImageInspectWithPlatform(&wanted)); err == nil {
			found, only = other, append(only, client.ImageSaveWithPlatforms(wanted))
		}
	}
	config, err := json.Marshal(map[string]any{
		"os": found.Os, "architecture": found.Architecture, "config": found.Config,
		"rootfs": map[string]any{"diff_ids": found.RootFS.Layers},
	})
	if err != nil {
		return nil, err
	}
	// An engine may export a layer compressed or not, so only its diffID identifies it.
	source, err := imageFromConfig(config, found.RootFS.Layers)
	if err != nil {
		return nil, fmt.Errorf("cannot read the image %s: %w", ref, err)
	}
	image, err := newImage(ref, source, func(ctx context.Context, diffIDs []v1.Hash) ([]*layer, error) {
		return v.engineLayers(ctx, e, id, diffIDs, only)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the image %s: %w", ref, err)
	}
	return image, nil
}

// engineLayers exports the image only if it has a layer that was not listed
// before. An engine has checked its layers against their diffIDs.
func (v *Verifier) engineLayers(ctx context.Context, e *engine.Client, id string, diffIDs []v1.Hash, options []client.ImageSaveOption) ([]*layer, error) {
	layers := make([]*layer, len(diffIDs))
	for i, diffID := range diffIDs {
		v.Records.Recall("layer", diffID.String(), &layers[i])
	}
	if slices.Contains(layers, nil) {
		stream, err := e.ImageSave(ctx, []string{id}, options...)
		if err != nil {
			return nil, err
		}
		defer func() { _ = stream.Close() }()
		saved := newBundle()
		if err := saved.readTar(ctx, stream); err != nil {
			return nil, err
		}
		for _, layer := range saved.layers {
			for i, diffID := range diffIDs {
				if layers[i] == nil && layer.DiffID == diffID.String() {
					layers[i] = layer
					v.Records.Remember("layer", diffID.String(), layer)
				}
			}
		}
		if slices.Contains(layers, nil) {
			return nil, engine.ErrPartialExport
		}
	}
	return layers, nil
}
