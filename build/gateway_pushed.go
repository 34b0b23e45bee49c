package build

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/fault"
	"boxbuild/internal/kind"
	"boxbuild/internal/registry"
	"boxbuild/pins"
)

// PushedGateway returns the reference, by digest, of this boxbuild's gateway in the
// repository of a pushed box. That image gets the team's keys, so neither its tag nor its
// label is believed: its config and its layer are compared with what the binary gives.
// An empty platform is the engine's.
func (c *Client) PushedGateway(ctx context.Context, boxRef string, platform pins.Platform) (byDigest string, err error) {
	repository, err := repositoryOf(boxRef)
	if err != nil {
		return "", err
	}
	other := fault.Field("PodOptions.GatewayImage")
	g, err := c.gateway(ctx, platform)
	if err != nil {
		return "", fault.Errorf("%w. Or name a gateway's image with %s", err, other)
	}
	name, push := repository+":"+tagOf(g.ref), fmt.Sprintf("`boxbuild image --push --platform %s`", g.platform)
	switch manifest, err := c.findGateway(ctx, g, repository); {
	case errors.Is(err, registry.ErrMissing):
		return "", fault.Of(fault.ErrImageNotFound, "%s, the gateway of this boxbuild, was never pushed; %s pushes it beside the box, or name another with %s", name, push, other)
	case errors.Is(err, errOtherImage):
		return "", fmt.Errorf("refused %s: %w; find out who pushed it. %s replaces it", name, err, push)
	case err != nil:
		return "", fault.Errorf("cannot look up %s: %w; check the registry's name and run `docker login` if it is private, or name a gateway's image with %s", name, err, other)
	default:
		return repository + "@" + manifest.String(), nil
	}
}

// pushGateways follows the push of a box. A box is of use without a gateway, and an export
// refuses one that lacks it, so a failure here is only a warning.
func (j *job) pushGateways(ctx context.Context, image *Image) error {
	namer := fault.NamerOf(ctx)
	var repositories []string
	for _, name := range j.pushedTo(image) {
		repository, err := repositoryOf(name)
		if err != nil {
			return err
		} else if !slices.Contains(repositories, repository) {
			repositories = append(repositories, repository)
		}
	}
	for _, p := range image.Platforms {
		g, err := j.gateway(ctx, p.Box.Pins.Platform)
		if err != nil {
			j.opts.Notify(namer.Sprintf("the box is pushed without the gateway that it needs on a cluster: %v", err))
			continue
		}
		for _, repository := range repositories {
			switch pushed, err := j.pushGateway(ctx, g, repository); {
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				j.opts.Notify(namer.Sprintf("the box is in %s, but its gateway was not pushed: %v\nOnly a box on a cluster needs it; %s leaves it out",
					repository, err, fault.Field("ImageOptions.NoGateway")))
			default:
				image.Gateways = append(image.Gateways, pushed)
			}
		}
	}
	return ctx.Err()
}

func (j *job) pushGateway(ctx context.Context, g *gateway, repository string) (image GatewayImage, err error) {
	image = GatewayImage{Platform: g.platform, Ref: repository + ":" + tagOf(g.ref)}
	// Any other error is left to the push: the builder may reach a registry that this machine does not.
	if image.Digest, err = j.findGateway(ctx, g, repository); err == nil {
		return image, nil
	} else if errors.Is(err, errOtherImage) {
		j.notef("replacing %s: %v; find out who pushed it", image.Ref, err)
	}
	result, err := j.solveRequest(ctx, g.request(solve.Registry{Refs: []string{image.Ref}, Compression: j.Compression}))
	if err != nil {
		return image, err
	}
	config, _, err := g.digests()
	if built := result.Images[0].ConfigDigest; err == nil && built != config {
		err = fault.Errorf("the builder gave it the config digest %s, where the binary gives %s; name another builder with %s", built, config, fault.Field("Builder.Addr"))
	}
	image.Digest, image.Built = result.Digest, true
	return image, err
}

// repositoryOf drops an image's tag and digest.
func repositoryOf(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", kind.Invalidf("%q is not an image's name: %v", image, err)
	}
	// A runtime on a cluster need not assume Docker Hub.
	return named.Name(), nil
}

// findGateway returns the digest of the manifest that has the gateway's tag, if that is the gateway.
func (c *Client) findGateway(ctx context.Context, g *gateway, name string) (digest.Digest, error) {
	repository, err := c.repository(name)
	if err != nil {
		return "", err
	}
	config, layer, err := g.digests()
	if err != nil {
		return "", err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	image, err := findImage(lookupCtx, repository, tagOf(g.ref), config)
	if err != nil {
		return "", err
	}
	// The roots and the headers take well under a megabyte.
	return image.Digest, checkLayers(ctx, repository, image.Layers, []digest.Digest{layer}, int64(len(g.binary))+1<<20)
}

// digests returns those of the config and of the layer that a builder makes. They are
// worked out here, so that an export needs no builder, and trusts none.
func (g *gateway) digests() (config, layer digest.Digest, err error) {
	sum := digest.SHA256.Digester()
	archive := tar.NewWriter(sum.Hash())
	for _, file := range g.recipe.Own {
		if file.Path == contract.GatewayProgram {
			file.Data = g.binary
		}
		header := &tar.Header{
			Name: strings.TrimPrefix(file.Path, "/"), Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data)),
			ModTime: *g.recipe.Config.Created, Format: tar.FormatPAX,
		}
		if file.Mode.IsDir() {
			header.Name += "/"
		}
		if file.Mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		if err := archive.WriteHeader(header); err != nil {
			return "", "", err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return "", "", err
		}
	}
	if err := archive.Close(); err != nil {
		return "", "", err
	}
	image := g.recipe.Config
	image.RootFS.DiffIDs = []digest.Digest{sum.Digest()}
	// BuildKit puts the config's keys in order.
	encoded, err := json.Marshal(map[string]any{
		"architecture": image.Architecture, "os": image.OS, "created": image.Created,
		"config": image.Config, "history": image.History, "rootfs": image.RootFS,
	})
	return digest.FromBytes(encoded), sum.Digest(), err
}
