package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/imagename"
)

// Inspect returns an image's name with its digest, and its configuration: of an
// index, that for the architecture.
func Inspect(ctx context.Context, image, architecture string, via http.RoundTripper) (pinned string, config ocispec.Image, err error) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return "", config, err
	}
	found, err := remote.Get(ref, append(options(via), remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))...)
	if err != nil {
		return "", config, missing(err)
	}
	chosen, err := found.Image()
	if err != nil {
		return "", config, err
	}
	raw, err := chosen.RawConfigFile()
	if err != nil {
		return "", config, err
	}
	if err := json.Unmarshal(raw, &config); err != nil {
		return "", config, fmt.Errorf("its configuration is damaged: %w", err)
	}
	return imagename.Split(image).WithDigest(found.Digest.String()), config, nil
}
