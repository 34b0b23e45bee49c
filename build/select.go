package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/agent"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/all"
	"boxbuild/internal/sbom"
	"boxbuild/llb"
	"boxbuild/pins"
)

// Choice picks a box out of a lock. The zero value is its only or its default
// box as it is locked, for the engine's platform.
type Choice struct {
	Box      string
	Platform pins.Platform
	// Dir is the project's folder, which the lock's paths are relative to.
	Dir string
	// Registry is a repository, such as "registry.example.com/team/box", that is
	// asked for the image before it is built.
	Registry string
	// Record, if set, is called for an image whose digest the lock lacks; see [pins.Lock.WithBuilt].
	// It is not called for one that has drifted, or has another agent or a custom harness.
	Record func(target string, image pins.Built) error
	// Agent replaces the locked one: a pins.Agent's Name. With a version that is
	// neither locked nor that agent's default, the image counts as drifted.
	Agent string
	// MinAge is as in [ResolveOptions], for the Node that such an agent needs and the lock lacks.
	MinAge time.Duration
	// Harness replaces the locked one: "starter", "none", a folder, or a git URL
	// with an optional "#ref".
	Harness string
	// Overrides replace OPENCODE_VERSION or HARNESS_REF. The image counts as drifted.
	Overrides map[string]string
	// Fallback allows substitutes for apt packages and a harness that are not
	// available. The image then counts as drifted.
	Fallback bool
}

// Box is an image that can be built.
type Box struct {
	// Pins is all that goes into it.
	Pins pins.Box
	// Drift says how Pins differs from what was locked and chosen.
	Drift []string
	// Ref is its tag, which hashes the graph and the config.
	Ref string

	recipe   *llb.Image
	local    map[string]fetch.Input
	fallback bool
	// registry and record are the Choice's, and set only for a box that the team shares.
	registry string
	record   func(string, pins.Built) error
}

// Select picks a box from a lock and applies the Choice. For a locked box with no
// overrides it needs no network.
func (c *Client) Select(ctx context.Context, l pins.Lock, choice Choice) (*Box, error) {
	s, locked, err := c.choose(ctx, l, choice)
	if err != nil {
		return nil, err
	}
	box, err := plan(ctx, s, choice.Fallback)
	if err != nil {
		return nil, err
	}
	if len(box.Drift) == 0 && box.Pins.Opencode == locked.Opencode && (choice.Harness == "" || box.Pins.Harness.Kind != pins.HarnessCustom) {
		box.registry, box.record = choice.Registry, choice.Record
	}
	return box, checkRegistry(choice.Registry)
}

// choose returns the box with the Choice applied, and as it is locked.
func (c *Client) choose(ctx context.Context, l pins.Lock, choice Choice) (s *kind.Selection, locked pins.Box, err error) {
	if choice.Platform == "" {
		if choice.Platform, err = c.Platform(ctx); err != nil {
			return nil, locked, err
		}
	}
	locked, err = l.Box(choice.Box, choice.Platform)
	if err != nil {
		return nil, locked, kind.Invalidf("%w", err)
	}
	s = c.selection(&Box{Pins: locked})
	s.Declaration, s.Dir = l.Declaration, choice.Dir
	s.Agent = choice.Agent
	s.Harness, s.Overrides = choice.Harness, maps.Clone(choice.Overrides)
	for _, k := range all.Kinds {
		if k.Choose != nil {
			if err := k.Choose(ctx, s); err != nil {
				return nil, locked, err
			}
		}
	}
	if left := slices.Sorted(maps.Keys(s.Overrides)); len(left) > 0 {
		return nil, locked, kind.Invalidf("only %s and HARNESS_REF can be overridden, not %q; declare other pins, and lock them", cmp.Or(agent.Choice(s.Box.Agent).Row().VersionPin, "a known agent's version"), left[0])
	}
	return s, locked, addNodeForAgent(ctx, s, l, cmp.Or(choice.MinAge, DefaultMinAge))
}

// Platform is the engine's platform, or with no engine this machine's.
func (c *Client) Platform(ctx context.Context) (pins.Platform, error) {
	name := ""
	client, err := c.connectEngine(ctx)
	if err == nil {
		name, err = client.Platform(ctx)
	}
	if errors.Is(err, engine.ErrUnavailable) {
		return pins.Platform("linux/" + runtime.GOARCH), nil
	}
	return pins.Platform(strings.TrimSuffix(name, "/v8")), err
}

func (c *Client) selection(from *Box) *kind.Selection {
	s := &kind.Selection{Box: from.Pins, Drift: slices.Clone(from.Drift), Local: map[string]fetch.Input{}, Offline: c.opts.Offline, Env: c.indexes}
	maps.Copy(s.Local, from.local)
	return s
}

// plan does no I/O.
func plan(ctx context.Context, s *kind.Selection, fallback bool) (*Box, error) {
	recipe, err := llb.Build(s.Box, llb.Options{Drift: s.Drift})
	if err != nil {
		return nil, err
	}
	hash, err := recipeDigest(ctx, recipe)
	if err != nil {
		return nil, err
	}
	ref := images.Ref(s.Box.Name, len(s.Drift) > 0, hash)
	return &Box{Pins: s.Box, Drift: s.Drift, Ref: ref, recipe: recipe, local: s.Local, fallback: fallback}, nil
}

// recipeDigest hashes an image's graph and config.
func recipeDigest(ctx context.Context, recipe *llb.Image) (digest.Digest, error) {
	definition, err := solve.Marshal(ctx, recipe.State, false)
	if err != nil {
		return "", err
	}
	// The last vertex names its inputs by digest, and so covers the whole graph.
	graph, err := definition.Head()
	if err != nil {
		return "", err
	}
	config, err := json.Marshal(recipe.Config)
	return digest.FromBytes(append(config, graph...)), err
}

// inputs says how to get some of the box's artifacts.
func (b *Box) inputs(artifacts []pins.Artifact) []fetch.Input {
	inputs := make([]fetch.Input, len(artifacts))
	for i, a := range artifacts {
		in, local := b.local[a.Hash()]
		if !local {
			in = all.Of(a).Input(a)
		}
		in.Artifact = a
		inputs[i] = in
	}
	return inputs
}

// WriteSBOM writes the box's bill of materials, as SPDX 2.3 in JSON.
func (b *Box) WriteSBOM(w io.Writer) error { return sbom.Write(w, b.Pins, b.Ref) }

// Fetch downloads all of the box's build inputs, and the images of its services, into
// the cache, for a Client that is Offline. It continues after a failure.
func (c *Client) Fetch(ctx context.Context, box *Box) error {
	fetcher, err := c.fetcher()
	if err != nil {
		return err
	}
	err = errors.Join(fetcher.All(ctx, box.inputs(box.Pins.Downloads())), c.fetchServices(ctx, fetcher, box.Pins))
	return cmp.Or(ctx.Err(), err)
}
