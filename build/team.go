package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/imagename"
	"boxbuild/internal/kind"
	"boxbuild/internal/registry"
	"boxbuild/pins"
)

// This file is how a team builds once: the lock records an image's config
// digest, a push names the image by its tag, and a pull is checked against the lock.

const (
	// registryTimeout bounds the wait for a registry that a build can do without.
	registryTimeout = 10 * time.Second
	spdxType        = "application/spdx+json"
)

func checkRegistry(name string) error {
	if name == "" {
		return nil
	}
	if named, err := reference.ParseNormalizedNamed(name); err != nil || !reference.IsNameOnly(named) {
		return kind.Invalidf("the registry must be a repository's name with no scheme, login or tag, such as registry.example.com/team/box")
	}
	return nil
}

func tagOf(ref string) string { return imagename.Split(ref).Tag }

func (b *Box) tag() string { return tagOf(b.Ref) }

// recorded is the config digest that the lock has for the box's tag, if any.
func (b *Box) recorded() digest.Digest { return digest.Digest(b.Pins.ConfigOf(b.tag())) }

// sharedRef is the box's name in the team's registry.
func (b *Box) sharedRef() string { return b.registry + ":" + b.tag() }

// refusal is the error for another image under that name.
func (b *Box) refusal(fix string) error {
	return fmt.Errorf("refused %s: it is not the image that the lock records (config %s); find out who pushed it. %s", b.sharedRef(), b.recorded(), fix)
}

func (c *Client) repository(image string) (*registry.Repository, error) {
	fetcher, err := c.fetcher()
	if err != nil {
		return nil, err
	}
	return registry.Open(image, fetcher.Web().HTTP().Transport)
}

// pull returns nil if the image has to be built.
func (j *job) pull(ctx context.Context, box *Box) (*Image, error) {
	if box.registry == "" || j.store == nil || j.mustBuild() || j.opts.Offline {
		return nil, nil
	}
	name, config := box.sharedRef(), box.recorded()
	miss := func(reason error) (*Image, error) {
		if ctx.Err() == nil {
			j.notef("building here, since %s was not pulled: %v", name, reason)
		}
		return nil, ctx.Err()
	}
	if config == "" {
		return miss(errors.New("the lock has no digest to check it against; `boxbuild image --push` records one"))
	}
	repository, err := j.repository(box.registry)
	if err != nil {
		return nil, err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	refused := box.refusal("`boxbuild image --push` replaces it, and `boxbuild image --no-cache` builds here")
	manifest, err := findImage(lookupCtx, repository, box.tag(), config)
	if errors.Is(err, errOtherImage) {
		return nil, refused
	} else if err != nil {
		return miss(err)
	}
	if j.store.Engine.PullsZstd() {
		if zstd, found := findZstdCopy(lookupCtx, repository, box, manifest); found {
			name, manifest = box.registry+":"+box.zstdTag(), zstd
		}
	}

	// By digest, the engine can only get that manifest. It checks the layers against the config.
	pulled := box.registry + "@" + manifest.Digest.String()
	j.notef("pulling %s", name)
	if err := j.store.Engine.Pull(ctx, pulled, nil); err != nil {
		return miss(err)
	}
	// That name would keep the image from ever being pruned.
	defer j.store.Untag(ctx, pulled)
	found, err := j.store.Find(ctx, pulled)
	if err != nil {
		return nil, err
	} else if found == nil || found.ID != config && found.ID != manifest.Digest {
		return nil, refused
	}
	if found.Partial() {
		if found, err = j.completePull(ctx, repository, manifest, config); err != nil {
			return miss(err)
		}
	}
	if err := j.store.Tag(ctx, pulled, append([]string{box.Ref}, j.Tags...)); err != nil {
		return nil, err
	}
	records.Default().Remember("config", found.ID, config)
	if err := trim(ctx, j.store, box.Ref); err != nil {
		j.notef("the image is pulled, but older ones could not be removed: %v", err)
	}
	return &Image{Ref: box.Ref, Platforms: []PlatformImage{{box, config, found.DiffIDs}}}, nil
}

// checkDigest fails if the lock records another config digest for the image.
func (p PlatformImage) checkDigest() error {
	if recorded := p.Box.recorded(); recorded != "" && p.ConfigDigest != "" && recorded != p.ConfigDigest {
		return fmt.Errorf("%s has the config digest %s here, and the lock records %s: the box does not build the same everywhere. "+
			"`boxbuild verify-pins --rebuild` looks for the cause. To record this one, delete the lock's line built/%s and push", p.Box.Ref, p.ConfigDigest, recorded, p.Box.tag())
	}
	return nil
}

// record checks an image's digest against the lock, or records it if the lock has none.
func (j *job) record(image *Image) {
	for _, p := range image.Platforms {
		err := p.checkDigest()
		if p.Box.wantsRecord() && p.ConfigDigest != "" {
			if err = p.Box.record(p.Box.Pins.Target(), pins.Built{Tag: p.Box.tag(), Config: p.ConfigDigest.String()}); err != nil {
				err = fmt.Errorf("the image's digest is not recorded in the lock: %w", err)
			}
		}
		if err != nil {
			j.notef("%v", err)
		}
	}
}

func (b *Box) wantsRecord() bool { return b.record != nil && b.recorded() == "" }

// pushedTo has the names that a push sends an image to.
func (j *job) pushedTo(image *Image) []string {
	if len(j.Tags) == 0 {
		return []string{image.Platforms[0].Box.registry}
	}
	return j.Tags
}

// publish follows a push. An image for the team's registry gets its tags only
// now, so that it cannot take the place of the one that teammates check for.
func (j *job) publish(ctx context.Context, image *Image) error {
	names := j.pushedTo(image)
	if len(j.Tags) == 0 {
		repository, err := j.repository(names[0])
		for _, p := range image.Platforms {
			err = errors.Join(err, p.checkDigest())
		}
		for i := 0; i < len(image.Platforms) && err == nil; i++ {
			err = repository.Tag(ctx, image.Digest, image.Platforms[i].Box.tag())
		}
		if err != nil {
			return fmt.Errorf("the image got no tag in %s: %w", names[0], err)
		}
		for _, p := range image.Platforms {
			j.tagZstdCopy(ctx, repository, p.Box)
		}
		image.Ref = names[0] + ":" + image.Platforms[0].Box.tag()
	}
	for _, name := range names {
		// The builder may reach a registry that this machine does not, and not every registry accepts SBOMs.
		if err := j.attachSBOMs(ctx, name, image); err != nil {
			j.notef("%s is pushed, but without its bill of materials: %v", name, err)
		}
	}
	return ctx.Err()
}

func (j *job) attachSBOMs(ctx context.Context, name string, image *Image) error {
	repository, err := j.repository(name)
	if err != nil {
		return err
	}
	manifests, err := repository.Manifests(ctx, image.Digest.String())
	if err != nil {
		return err
	}
	for _, p := range image.Platforms {
		var document bytes.Buffer
		if err := p.Box.WriteSBOM(&document); err != nil {
			return err
		}
		if err := repository.Attach(ctx, manifests[p.ConfigDigest].Descriptor, spdxType, document.Bytes()); err != nil {
			return err
		}
	}
	return nil
}
