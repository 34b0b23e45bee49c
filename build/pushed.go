package build

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/files"
	"boxbuild/internal/registry"
)

// ErrNoRegistry is the error for a box that the team does not share: its [Choice] has
// no Registry, or it has drifted, or has another agent or a harness of this machine's.
var ErrNoRegistry = errors.New("the box has no registry")

// errOtherImage is the error for a tag that names anything but the image that was looked for.
var errOtherImage = errors.New("it is not the image that this boxbuild gives")

// maxLayer is several times a box's largest.
const maxLayer = 32 << 30

// Pushed returns the reference, by digest, of the box's image in the team's registry.
// It is the image that the lock records, even if its tag now points to another.
func (c *Client) Pushed(ctx context.Context, box *Box) (string, error) {
	if box.registry == "" {
		return "", ErrNoRegistry
	}
	name, config := box.sharedRef(), box.recorded()
	repository, err := c.repository(box.registry)
	if err != nil {
		return "", err
	}
	push := fmt.Sprintf("`boxbuild image --push --platform %s`", box.Pins.Platform)
	switch manifest, err := findImage(ctx, repository, box.tag(), config); {
	case errors.Is(err, registry.ErrMissing):
		return "", fmt.Errorf("%s was never pushed; %s pushes it", name, push)
	case err != nil && !errors.Is(err, errOtherImage):
		return "", fmt.Errorf("cannot look up %s: %w; check the registry's name, and run `docker login` if it is private", name, err)
	case config == "":
		return "", fmt.Errorf("the lock has no digest to check %s against; %s records it", name, push)
	case err != nil:
		return "", box.refusal(push + " replaces it")
	default:
		return box.registry + "@" + manifest.Digest.String(), nil
	}
}

// reusePushed returns the image in the team's registry, or nil if a push has to build it.
// So a teammate who lacks only the gateway of their boxbuild does not build the box.
// An index is always made anew, since the lock records nothing to check one against.
func (j *job) reusePushed(ctx context.Context, boxes []*Box) *Image {
	if !j.Push || len(boxes) > 1 || len(j.Tags) > 0 || len(j.files) > 0 || j.mustBuild() || boxes[0].recorded() == "" {
		return nil
	}
	image, err := j.findPushed(ctx, boxes[0])
	if err != nil {
		// The push reports what is wrong with the registry, or mends it.
		return nil
	}
	j.notef("%s has the box already", boxes[0].registry)
	return image
}

// findPushed fails unless the box's tag has the image that the lock records, whole and compressed as the job wants.
func (j *job) findPushed(ctx context.Context, box *Box) (*Image, error) {
	repository, err := j.repository(box.registry)
	if err != nil {
		return nil, err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	tagged, err := findImage(lookupCtx, repository, box.tag(), box.recorded())
	if err != nil {
		return nil, err
	}
	copies := map[string]registry.Image{j.Compression: tagged}
	if zstd, found := findZstdCopy(lookupCtx, repository, box, tagged); found && j.Compression == "gzip" {
		copies["zstd"] = zstd
	}
	for compression, image := range copies {
		mediaType := ocispec.MediaTypeImageLayer + strings.TrimSuffix("+"+compression, "+uncompressed")
		for _, layer := range image.Layers {
			if layer.MediaType != mediaType || !repository.Has(lookupCtx, layer.Digest) {
				return nil, registry.ErrMissing
			}
		}
	}
	config, err := repository.Config(lookupCtx, box.recorded())
	if err != nil {
		return nil, err
	}
	j.notef("checking the box in %s", box.registry)
	for _, image := range copies {
		if err := checkLayers(ctx, repository, image.Layers, config.RootFS.DiffIDs, maxLayer); err != nil {
			return nil, err
		}
	}
	return &Image{Digest: tagged.Digest, Platforms: []PlatformImage{{box, box.recorded(), config.RootFS.DiffIDs}}}, nil
}

// findImage returns the image under a tag that has this config.
func findImage(ctx context.Context, repository *registry.Repository, tag string, config digest.Digest) (registry.Image, error) {
	manifests, err := repository.Manifests(ctx, tag)
	image, ok := manifests[config]
	if err == nil && !ok {
		err = errOtherImage
	}
	return image, err
}

// checkLayers reads each layer, once on this machine. Anyone who can push can put
// other layers under the right config, and not every runtime notices.
func checkLayers(ctx context.Context, repository *registry.Repository, layers []ocispec.Descriptor, diffIDs []digest.Digest, limit int64) error {
	if len(layers) != len(diffIDs) {
		return errOtherImage
	}
	for i, layer := range layers {
		// A URL or an annotation can make a runtime take its files from elsewhere.
		if len(layer.URLs)+len(layer.Annotations)+len(layer.Data) > 0 {
			return errOtherImage
		}
		if _, err := records.Once(records.Default(), "pushed-layer", []digest.Digest{layer.Digest, diffIDs[i]}, func() (bool, error) {
			return true, checkLayer(ctx, repository, layer.Digest, diffIDs[i], limit)
		}); err != nil {
			return err
		}
	}
	return nil
}

func checkLayer(ctx context.Context, repository *registry.Repository, stored, wanted digest.Digest, limit int64) error {
	blob, err := repository.Blob(ctx, stored)
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	plain, err := files.Decompress(files.Limit(blob, limit))
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	found, err := digest.FromReader(files.Limit(plain, limit))
	if err == nil && found != wanted || errors.Is(err, files.ErrTooLarge) {
		return errOtherImage
	}
	return err
}
