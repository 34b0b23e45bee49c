package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	distribution "github.com/distribution/reference"

	"boxbuild/internal/engine"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// Open finds an image: a file, else in the engine, else in the registry that its
// name gives. platform chooses among several, and may be empty.
func (v *Verifier) Open(ctx context.Context, name string, platform pins.Platform, connect func(context.Context) (*engine.Client, error)) (*Image, error) {
	if file, ok := archivePath(name); ok {
		return FromArchive(ctx, file, platform)
	}
	if ref, ok := strings.CutPrefix(name, "docker://"); ok {
		return v.FromRegistry(ctx, ref, platform)
	}
	if _, err := distribution.ParseAnyReference(name); err != nil {
		return nil, kind.Invalidf("%q is not an image's name (%v); start a file's path with ./", name, err)
	}
	var image *Image
	client, err := connect(ctx)
	if err == nil {
		image, err = v.FromEngine(ctx, client, name, platform)
	}
	if !errors.Is(err, ErrNoImage) && !errors.Is(err, engine.ErrUnavailable) {
		return image, err
	}
	if _, statErr := os.Stat(name); statErr == nil {
		return FromArchive(ctx, name, platform)
	}
	// A bare name is local. Docker Hub's image of that name would be someone else's.
	if !strings.Contains(name, "/") || v.Fetcher.Offline() {
		return nil, fmt.Errorf("%w; name an image in the engine, a registry's HOST/NAME:TAG, or an archive's path", err)
	}
	return v.FromRegistry(ctx, name, platform)
}

// archivePath reports whether a name refers to a file. The prefixes are skopeo's.
func archivePath(image string) (string, bool) {
	for _, prefix := range []string{"oci-archive:", "docker-archive:"} {
		if file, ok := strings.CutPrefix(image, prefix); ok {
			return file, true
		}
	}
	isTar := slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz", ".tar.zst"}, func(ext string) bool { return strings.HasSuffix(image, ext) })
	return image, isTar || strings.HasPrefix(image, ".") || strings.HasPrefix(image, "/")
}
