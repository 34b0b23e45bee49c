package build

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/opencontainers/go-digest"

	"boxbuild/internal/harness"
	"boxbuild/internal/images"
	"boxbuild/internal/relock"
	"boxbuild/internal/solve"
	"boxbuild/llb"
	"boxbuild/pins"
)

// Choice is what a user asks for.
type Choice struct {
	// Box is a box as it is locked.
	Box pins.Box
	// Harness is the value of --harness.
	Harness   string
	BuildArgs map[string]string
}

// Plan is an image that can be built.
type Plan struct {
	Box pins.Box
	// Drift says how Box differs from what was locked and chosen.
	Drift  []string
	Recipe *llb.Image
	// Ref is the tag, which hashes the graph and the config.
	Ref string

	harness *harness.Source
}

// Plan resolves a choice. For a locked box that needs no network, and reads no
// file but those of a harness's folder.
func (s *Site) Plan(ctx context.Context, choice Choice) (*Plan, error) {
	box, err := choice.Box, error(nil)
	if len(box.Debs) == 0 {
		box, err = s.resolved(box, func(env relock.Env) (pins.Box, error) { return relock.Complete(ctx, box, env) })
		if err != nil {
			return nil, err
		}
	}

	var drift []string
	if pinned := box; len(choice.BuildArgs) > 0 {
		box, err = s.resolved([]any{pinned, choice.BuildArgs}, func(env relock.Env) (pins.Box, error) {
			return relock.Override(ctx, pinned, choice.BuildArgs, env)
		})
		if err != nil {
			return nil, err
		}
		if box.Opencode != pinned.Opencode {
			drift = append(drift, fmt.Sprintf("opencode %s in place of %s", box.Opencode.Version, pinned.Opencode.Version))
		}
		if box.Harness != pinned.Harness {
			drift = append(drift, fmt.Sprintf("harness %s in place of %s", box.Harness.Commit, pinned.Harness.Commit))
		}
	}

	var source *harness.Source
	if s.Offline {
		source, err = harness.SelectOffline(choice.Harness, box.Harness)
	} else {
		source, err = harness.Select(ctx, choice.Harness, box.Harness)
	}
	if err != nil {
		return nil, err
	}
	return newPlan(ctx, box, source, drift)
}

// resolved asks the indexes a question once. Neither a snapshot nor a published
// version ever changes, so neither does the answer.
func (s *Site) resolved(question any, resolve func(relock.Env) (pins.Box, error)) (box pins.Box, err error) {
	if recall(boxOf, question, &box) {
		return box, nil
	}
	env, err := s.indexes()
	if err != nil {
		return box, err
	}
	if box, err = resolve(env); err == nil {
		remember(boxOf, question, box)
	}
	return box, err
}

func newPlan(ctx context.Context, box pins.Box, source *harness.Source, drift []string) (*Plan, error) {
	box.Harness = source.Pin
	recipe, err := llb.Build(box, llb.Options{Drift: drift})
	if err != nil {
		return nil, err
	}
	definition, err := solve.Marshal(ctx, recipe.State, false)
	if err != nil {
		return nil, err
	}
	// The last vertex names its inputs by digest, and so covers the whole graph.
	graph, err := definition.Head()
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(recipe.Config)
	if err != nil {
		return nil, err
	}
	ref := images.Ref(box.Name, len(drift) > 0, digest.FromBytes(append(config, graph...)))
	return &Plan{Box: box, Drift: drift, Recipe: recipe, Ref: ref, harness: source}, nil
}
