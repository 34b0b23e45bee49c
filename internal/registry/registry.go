// Package registry reads and tags images in a container registry, with
// Docker's credentials. Pushing them is left to the builder.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// maxManifests bounds an index. One of boxbuild's has two.
const maxManifests = 16

// ErrMissing is the error for a tag that a repository lacks.
var ErrMissing = errors.New("it has no such image")

// A Repository is one name in a registry.
type Repository struct {
	name    name.Repository
	options []remote.Option
}

// Open makes no request. The image's name may have a tag, which is ignored.
func Open(image string, via http.RoundTripper) (*Repository, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return nil, err
	}
	puller, err := NewPuller(via)
	return &Repository{ref.Context(), append(options(via), remote.Reuse(puller))}, err
}

// NewPuller reads from registries with the user's logins, and logs in to each once.
func NewPuller(via http.RoundTripper) (*remote.Puller, error) {
	return remote.NewPuller(options(via)...)
}

func options(via http.RoundTripper) []remote.Option {
	return []remote.Option{
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(via), remote.WithRetryBackoff(remote.Backoff{Steps: 2}),
	}
}

func (r *Repository) with(ctx context.Context) []remote.Option {
	return append([]remote.Option{remote.WithContext(ctx)}, r.options...)
}

// get takes a tag or a digest. The library checks what it gets against a digest.
func (r *Repository) get(ctx context.Context, id string) (*remote.Descriptor, error) {
	var ref name.Reference = r.name.Tag(id)
	if digest.Digest(id).Validate() == nil {
		ref = r.name.Digest(id)
	}
	found, err := remote.Get(ref, r.with(ctx)...)
	return found, missing(err)
}

func missing(err error) error {
	if failed, ok := errors.AsType[*transport.Error](err); ok && failed.StatusCode == http.StatusNotFound {
		return ErrMissing
	}
	return err
}

// Digest returns the digest of the manifest or index that an image's name now has.
func Digest(ctx context.Context, image string, via http.RoundTripper) (digest.Digest, error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", err
	}
	r, err := Open(image, via)
	if err != nil {
		return "", err
	}
	found, err := r.get(ctx, ref.Identifier())
	if err != nil {
		return "", err
	}
	return digest.FromBytes(found.Manifest), nil
}

// An Image is the descriptor of a manifest, and the layers that it lists.
type Image struct {
	ocispec.Descriptor
	Layers []ocispec.Descriptor
}

// Manifests returns the images that a tag or a digest names, by their config digests.
func (r *Repository) Manifests(ctx context.Context, id string) (map[digest.Digest]Image, error) {
	images := map[digest.Digest]Image{}
	for i, ids := 0, []string{id}; i < min(len(ids), maxManifests); i++ {
		found, err := r.get(ctx, ids[i])
		if err != nil {
			return nil, err
		}
		var document struct {
			Config    ocispec.Descriptor
			Layers    []ocispec.Descriptor
			Manifests []ocispec.Descriptor
		}
		if err := json.Unmarshal(found.Manifest, &document); err != nil {
			return nil, fmt.Errorf("its manifest is damaged: %w", err)
		}
		// An engine would follow the list of a document that is both.
		if len(document.Manifests) == 0 && found.MediaType.IsImage() && document.Config.Digest.Validate() == nil {
			manifest := ocispec.Descriptor{MediaType: string(found.MediaType), Digest: digest.FromBytes(found.Manifest), Size: int64(len(found.Manifest))}
			images[document.Config.Digest] = Image{manifest, document.Layers}
		}
		for _, child := range document.Manifests {
			if child.Digest.Validate() == nil {
				ids = append(ids, child.Digest.String())
			}
		}
	}
	return images, nil
}

// Tag points a tag at a manifest or an index.
func (r *Repository) Tag(ctx context.Context, manifest digest.Digest, tag string) error {
	found, err := r.get(ctx, manifest.String())
	if err != nil {
		return err
	}
	return remote.Tag(r.name.Tag(tag), found, r.with(ctx)...)
}

// Attach stores a document that refers to a manifest. A registry without the
// referrers API lists it under the tag that the OCI specification falls back to.
func (r *Repository) Attach(ctx context.Context, subject ocispec.Descriptor, mediaType string, document []byte) error {
	for _, blob := range [][]byte{ocispec.DescriptorEmptyJSON.Data, document} {
		if err := remote.WriteLayer(r.name, static.NewLayer(blob, types.MediaType(mediaType)), r.with(ctx)...); err != nil {
			return err
		}
	}
	manifest, err := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		ArtifactType: mediaType, Config: ocispec.DescriptorEmptyJSON, Subject: &subject,
		Layers: []ocispec.Descriptor{{MediaType: mediaType, Digest: digest.FromBytes(document), Size: int64(len(document))}},
	})
	if err != nil {
		return err
	}
	return remote.Put(r.name.Digest(digest.FromBytes(manifest).String()), rawManifest(manifest), r.with(ctx)...)
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)      { return m, nil }
func (rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
