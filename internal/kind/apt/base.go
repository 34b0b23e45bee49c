package apt

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

const (
	maxDpkgStatus = 32 << 20
	maxBaseBytes  = 16 << 30
)

// baseStatus returns dpkg's record of what the box's base image has installed.
func baseStatus(ctx context.Context, e kind.Env, box pins.Box) ([]byte, error) {
	ref, err := name.NewDigest(box.Base)
	if err != nil {
		return nil, fmt.Errorf("the base of %s must be named by digest: %w", box.Name, err)
	}
	if e.Fetcher.Offline() {
		return nil, fmt.Errorf("the package list of %s is not in the cache: run `boxbuild pins fetch --box %s` on a machine with a network", box.Base, box.Name)
	}
	e.Logf("reading the package list of %s", box.Base)
	status, err := pullStatus(ctx, e, ref, box.Platform)
	if err != nil {
		return nil, fmt.Errorf("cannot read the base image %s: %w; the box %s needs no container registry", box.Base, err, pins.DefaultBox)
	}
	return status, nil
}

func pullStatus(ctx context.Context, e kind.Env, ref name.Digest, p pins.Platform) ([]byte, error) {
	platform, err := v1.ParsePlatform(string(p))
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(*platform),
		remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(e.Fetcher.Web().HTTP().Transport))
	if err != nil {
		return nil, err
	}
	// A digest of a single image is served whatever platform was asked for.
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.Architecture != "" && config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("it is an image for %.20q, not %s (name the digest of its index)", config.Architecture, platform.Architecture)
	}

	flat := mutate.Extract(image)
	defer func() { _ = flat.Close() }()
	limited := files.Limit(flat, maxBaseBytes)
	var status []byte
	// Reading on to the end is what makes the library check the layers' digests.
	for archive := tar.NewReader(limited); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if path.Join("/", header.Name) != listing.DpkgStatus {
			continue
		}
		if status, err = files.ReadAll(archive, maxDpkgStatus); err != nil {
			return nil, fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, limited); err != nil {
		return nil, err
	}
	if len(status) == 0 {
		return nil, fmt.Errorf("it has no %s, so it is neither Debian nor Ubuntu", listing.DpkgStatus)
	}
	return status, nil
}
