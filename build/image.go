package build

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/agent"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/cache"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// ImageOptions say where an image goes. With the zero value that is the engine.
type ImageOptions struct {
	// Tags are extra names for the image.
	Tags []string
	// Push sends it, with its SBOM, to the registries that Tags name, or with no
	// Tags to the Choice's Registry. Archives sends it to files. With either, it
	// does not go to the engine. A single platform's image is not built if the Registry
	// has the one that the lock records.
	//
	// Push also sends the gateway's image to each of those repositories, for
	// [Client.PushedGateway]. If that fails, as it does with no binary (see
	// Options.GatewayProgram), Notify is told, and Image.Gateways lacks it.
	Push     bool
	Archives []Archive
	// NoGateway leaves the gateway's image out of a Push.
	NoGateway bool
	// Compression is for Push and Archives: "gzip" (the default), "zstd" or "uncompressed".
	// With gzip, the Choice's Registry also gets a zstd copy, which newer engines pull faster.
	Compression string

	CacheFrom, CacheTo []client.CacheOptionsEntry
	// NoCache runs every step again.
	NoCache bool
	// Digests fills in ConfigDigest even if the engine already had the image.
	Digests bool
}

// Archive is a tar file to write an image to.
type Archive struct {
	// Format is "oci" or "docker".
	Format, Path string
	// Compression overrides ImageOptions.Compression.
	Compression string
}

// Image is the result of [Client.Image].
type Image struct {
	// Ref is the first box's, or its name in the Registry that it was pushed to.
	Ref string
	// Built is false if the engine had the image or pulled it, or if the Registry had it.
	Built bool
	// Digest is the manifest's or the index's, for an image that was pushed or written.
	Digest    digest.Digest
	Platforms []PlatformImage
	// Gateways has, after a push, the gateway's image for each platform and repository.
	Gateways []GatewayImage
}

// GatewayImage is the gateway's image in a registry.
type GatewayImage struct {
	Platform pins.Platform `json:"platform"`
	// Ref names it by its tag, and Digest is its manifest's.
	Ref    string        `json:"ref"`
	Digest digest.Digest `json:"digest"`
	// Built is false if the registry had it.
	Built bool `json:"built"`
}

// PlatformImage is the image for one platform.
type PlatformImage struct {
	// Box is the one that was built. After a fallback it differs from the requested one.
	Box          *Box
	ConfigDigest digest.Digest
	DiffIDs      []digest.Digest
}

// Image builds the image of a box, unless it goes to an engine that already has it.
// Boxes for several platforms make an index, which cannot go to an engine.
func (c *Client) Image(ctx context.Context, opts ImageOptions, boxes ...*Box) (_ *Image, err error) {
	j := &job{Client: c, ImageOptions: opts}
	j.Compression = cmp.Or(j.Compression, "gzip")
	toEngine := !opts.Push && len(opts.Archives) == 0
	switch {
	case len(boxes) == 0 || opts.Push && len(opts.Tags) == 0 && boxes[0].registry == "":
		return nil, kind.Invalidf("an image needs a box, and a push needs a tag, or a registry and the box as it is locked")
	case len(boxes) > 1 && (toEngine || slices.ContainsFunc(opts.Archives, func(a Archive) bool { return a.Format != "oci" })):
		return nil, kind.Invalidf("several platforms make an index, which needs a push or an OCI archive")
	case toEngine:
		if j.store, err = c.images(ctx); err != nil {
			return nil, err
		}
	}
	if restriction := agent.Choice(boxes[0].Pins.Agent).Row().Restriction; restriction != "" && (!toEngine || len(opts.CacheTo) > 0) {
		c.opts.Notify(restriction)
	}
	for _, archive := range opts.Archives {
		file := &solve.File{Format: archive.Format, Path: archive.Path, Compression: cmp.Or(archive.Compression, j.Compression)}
		if err := file.Open(); err != nil {
			return nil, err
		}
		defer file.Close()
		j.files = append(j.files, file)
	}

	var image *Image
	effective, err := c.withFallbacks(ctx, boxes, func(boxes []*Box) (err error) {
		image, err = j.attempt(ctx, boxes)
		return err
	})
	for i, box := range effective {
		if box != boxes[i] {
			cache.RememberFallback(boxes[i].Ref, cache.Fallback{Ref: box.Ref, Drift: box.Drift})
		}
	}
	if err == nil && opts.Push {
		err = j.publish(ctx, image)
	}
	if err != nil {
		return nil, err
	}
	j.record(image)
	if opts.Push && !opts.NoGateway {
		if err := j.pushGateways(ctx, image); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// A job is one call of Image.
type job struct {
	*Client
	ImageOptions
	// store is nil if the image goes elsewhere.
	store *images.Store
	files []*solve.File
	// zstdCopy is the digest of the copy that a push has sent, if any.
	zstdCopy digest.Digest
}

// mustBuild reports whether the options ask for what no existing image gives.
func (j *job) mustBuild() bool { return j.NoCache || len(j.CacheTo) > 0 }

func (j *job) attempt(ctx context.Context, boxes []*Box) (*Image, error) {
	if image, err := j.reuse(ctx, boxes[0]); image != nil || err != nil {
		return image, err
	}
	if j.store != nil {
		release, err := cache.LockBuild(ctx, boxes[0].Ref, j.opts.Notify)
		if err != nil {
			return nil, err
		}
		defer release()
		// Another process may have built it while this one waited.
		if image, err := j.reuse(ctx, boxes[0]); image != nil || err != nil {
			return image, err
		}
	}
	if image, err := j.pull(ctx, boxes[0]); image != nil || err != nil {
		return image, err
	}
	if image := j.reusePushed(ctx, boxes); image != nil {
		return image, nil
	}
	inputs, err := j.supplier(ctx, boxes)
	if err != nil {
		return nil, err
	}
	request := j.request(boxes, inputs.supply)
	result, err := j.solveRequest(ctx, request)
	if err != nil {
		return nil, markStepError(err, boxes)
	}
	j.pushZstdCopy(ctx, request, boxes[0].registry)

	image := &Image{Ref: boxes[0].Ref, Built: true, Digest: result.Digest}
	for i, built := range result.Images {
		image.Platforms = append(image.Platforms, PlatformImage{boxes[i], built.ConfigDigest, built.DiffIDs})
	}
	// Neither images nor downloads may grow without bound.
	err = cache.Tidy(inputs.fetcher, boxes[0].Pins)
	if j.store != nil {
		records.Default().Remember("config", result.Digest, result.Images[0].ConfigDigest)
		image.Digest, err = "", errors.Join(err, trim(ctx, j.store, image.Ref))
	}
	if err != nil {
		j.notef("the image is built, but older files could not be removed: %v", err)
	}
	return image, nil
}

// trim removes old images, but none that a project uses.
func trim(ctx context.Context, store *images.Store, current string) error {
	used, _ := cache.Used("")
	return store.Trim(ctx, current, used...)
}

// reuse returns the engine's copy of the box's image, or nil if that cannot be used.
func (j *job) reuse(ctx context.Context, box *Box) (*Image, error) {
	if j.store == nil || j.mustBuild() {
		return nil, nil
	}
	found, err := j.store.Find(ctx, box.Ref)
	if found == nil {
		return nil, err
	}
	image := PlatformImage{Box: box, DiffIDs: found.DiffIDs}
	if j.Digests || box.wantsRecord() {
		facts, err := j.store.Engine.Facts(ctx)
		if err != nil {
			return nil, err
		}
		// A containerd store reports only the manifest's digest. If the config's is not
		// recorded, a rebuild finds it, and BuildKit's cache makes that quick.
		image.ConfigDigest = found.ID
		if facts.ContainerdStore && !records.Default().Recall("config", found.ID, &image.ConfigDigest) {
			image.ConfigDigest = ""
			if j.Digests {
				return nil, nil
			}
		}
	}
	return &Image{Ref: box.Ref, Platforms: []PlatformImage{image}}, j.store.Tag(ctx, box.Ref, j.Tags)
}

func (j *job) request(boxes []*Box, supply solve.Supply) solve.Request {
	request := solve.Request{Supply: supply, CacheFrom: j.CacheFrom, CacheTo: j.CacheTo, NoCache: j.NoCache}
	for _, box := range boxes {
		request.Targets = append(request.Targets, solve.Target{Image: box.recipe, Base: box.Pins.Base})
	}
	if j.store != nil {
		request.Destinations = append(request.Destinations, &solve.Engine{Store: j.store, Refs: append([]string{boxes[0].Ref}, j.Tags...)})
	}
	if j.Push {
		to := solve.Registry{Refs: j.Tags, Compression: j.Compression}
		if len(j.Tags) == 0 {
			to.Refs, to.ByDigest = []string{boxes[0].registry}, true
		}
		request.Destinations = append(request.Destinations, to)
	}
	for _, file := range j.files {
		file.Refs = j.Tags
		if len(file.Refs) == 0 {
			file.Refs = []string{boxes[0].Ref}
		}
		request.Destinations = append(request.Destinations, file)
	}
	return request
}

// solveRequest gives a request its builder and its display.
func (c *Client) solveRequest(ctx context.Context, request solve.Request) (*solve.Result, error) {
	b, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = b.Close() }()
	if c.opts.ProgressMode != "quiet" {
		c.notef("building with %s", b.Name)
	}
	progress, done, err := c.showProgress()
	if err != nil {
		return nil, err
	}
	defer done()

	request.Builder, request.Progress = b, progress
	return solve.Solve(ctx, request)
}
