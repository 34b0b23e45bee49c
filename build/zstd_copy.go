package build

import (
	"context"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/registry"
)

// This file is about a second copy of the image in the team's registry, with zstd layers.
// An engine unpacks one layer after another, and gzip is far slower to read than zstd.
// The box's own tag stays gzip, since Docker 20.10 and older clusters read nothing else.
// Both have the same config, so the lock vouches for both.

func (b *Box) zstdTag() string { return b.tag() + "-zstd" }

// findZstdCopy returns the copy of an image that has the box's tag. Only a gzip image has one:
// after a push with another compression, the copy's tag is left over from an earlier push.
func findZstdCopy(ctx context.Context, repository *registry.Repository, box *Box, tagged registry.Image) (_ registry.Image, found bool) {
	if !slices.ContainsFunc(tagged.Layers, func(l ocispec.Descriptor) bool { return l.MediaType == ocispec.MediaTypeImageLayerGzip }) {
		return registry.Image{}, false
	}
	image, err := findImage(ctx, repository, box.zstdTag(), box.recorded())
	return image, err == nil
}

// pushZstdCopy follows the request that built and pushed an image. Like that, it gives no tag.
func (j *job) pushZstdCopy(ctx context.Context, built solve.Request, repository string) {
	if !j.Push || len(j.Tags) > 0 || j.Compression != "gzip" {
		return
	}
	j.notef("adding a zstd copy, which newer engines pull faster")
	result, err := j.solveRequest(ctx, solve.Request{
		Targets: built.Targets, Supply: built.Supply, CacheFrom: built.CacheFrom,
		Destinations: []solve.Destination{solve.Registry{Refs: []string{repository}, Compression: "zstd", ByDigest: true}},
	})
	if err != nil {
		j.warnOfZstdCopy(ctx, repository, err)
		return
	}
	j.zstdCopy = result.Digest
}

func (j *job) tagZstdCopy(ctx context.Context, repository *registry.Repository, box *Box) {
	if j.zstdCopy == "" {
		return
	}
	if err := repository.Tag(ctx, j.zstdCopy, box.zstdTag()); err != nil {
		j.warnOfZstdCopy(ctx, box.registry, err)
	}
}

// warnOfZstdCopy does not fail the push, since not every registry accepts zstd.
func (j *job) warnOfZstdCopy(ctx context.Context, repository string, err error) {
	if ctx.Err() == nil {
		j.notef("%s did not get the image's zstd copy, so teammates will pull the slower gzip layers: %v", repository, err)
	}
}
