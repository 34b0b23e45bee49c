package build

import (
	"context"
	"io"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/cache"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/program"
	"boxbuild/llb"
	"boxbuild/pins"
)

// A gateway is the image in which an exported box's gateway runs, for one platform.
type gateway struct {
	// ref is its tag in an engine, which hashes the binary and the recipe.
	ref      string
	platform pins.Platform
	recipe   *llb.Image
	binary   []byte
}

func (c *Client) gateway(ctx context.Context, platform pins.Platform) (_ *gateway, err error) {
	if platform == "" {
		if platform, err = c.Platform(ctx); err != nil {
			return nil, err
		}
	}
	g := &gateway{platform: platform}
	if g.binary, err = program.Linux(c.opts.GatewayProgram, platform.Arch()); err != nil {
		return nil, err
	}
	if g.recipe, err = llb.Gateway(platform, digest.FromBytes(g.binary).Encoded()); err != nil {
		return nil, err
	}
	hash, err := recipeDigest(ctx, g.recipe)
	if err != nil {
		return nil, err
	}
	g.ref = images.GatewayRef(hash)
	return g, nil
}

// GatewayRef is the tag that [Client.EnsureGateway] gives. It builds nothing.
func (c *Client) GatewayRef(ctx context.Context) (string, error) {
	g, err := c.gateway(ctx, "")
	if err != nil {
		return "", err
	}
	return g.ref, nil
}

// EnsureGateway returns the reference of the gateway's image in the engine, and
// builds it if it is missing. An exported box needs that image beside its own.
func (c *Client) EnsureGateway(ctx context.Context) (ref string, err error) {
	g, err := c.gateway(ctx, "")
	if err != nil {
		return "", err
	}
	store, err := c.images(ctx)
	if err != nil {
		return "", err
	}
	if found, err := store.Find(ctx, g.ref); found != nil || err != nil {
		return g.ref, err
	}
	release, err := cache.LockBuild(ctx, g.ref, c.opts.Notify)
	if err != nil {
		return "", err
	}
	defer release()
	// Another process may have built it while this one waited.
	if found, err := store.Find(ctx, g.ref); found != nil || err != nil {
		return g.ref, err
	}
	if _, err := c.solveRequest(ctx, g.request(&solve.Engine{Store: store, Refs: []string{g.ref}})); err != nil {
		return "", err
	}
	if err := trim(ctx, store, g.ref); err != nil {
		c.notef("the gateway's image is built, but older images could not be removed: %v", err)
	}
	return g.ref, nil
}

func (g *gateway) request(to solve.Destination) solve.Request {
	content := solve.Content{Size: int64(len(g.binary)), Open: func() (io.ReadCloser, error) { return fetch.InMemory(g.binary), nil }}
	return solve.Request{
		Targets:      []solve.Target{{Image: g.recipe}},
		Supply:       func(context.Context, llb.File) (solve.Content, error) { return content, nil },
		Destinations: []solve.Destination{to},
	}
}
