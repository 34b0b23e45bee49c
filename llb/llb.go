// Package llb turns a locked box into a BuildKit graph and an image config.
// It does no I/O: whoever solves the graph serves its Inputs.
//
//	core (the apt packages' files) ─┬─ devtools ─────────────┐
//	                                ├─ agent ──┬─ harness ───┤
//	                                ├─ set-up ─┘             ├─ merge ─▶ image
//	                                ├─ user, scripts, stacks ┤
//	                                └─ a team's additions ───┘
//
// A step's cache key covers its whole root. So the branches run on the core,
// not on each other, and most write to an empty mount: a bump redoes one
// branch. No step has a network, each checks its inputs against hashes that
// are part of the graph, and each leaves its files with one fixed time, so
// the layers reproduce without being rewritten at export.
package llb

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/containerd/platforms"
	bk "github.com/moby/buildkit/client/llb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/agent"
	"boxbuild/pins"
)

// Options holds what goes into an image besides its pins.
type Options struct {
	// Drift gives the reasons why the box is not the pinned one. They become a label.
	Drift []string
}

// Image is the recipe for one box on one platform.
type Image struct {
	// State is the image's file system.
	State bk.State
	// Config is the image's configuration. Its history names each layer above
	// the base image's; the exporter fills in the root file system.
	Config ocispec.Image
	// Inputs are the local sources that State reads, in the order of need.
	Inputs []Input
	// Milestones are prefixes of State, shortest first. Each is done well
	// before the whole, and can be exported while the rest still builds.
	Milestones []Milestone
	// Own lists the files of the image that come from no pin.
	Own []Own
}

// Own is a file that boxbuild itself puts into an image.
type Own struct {
	Path string
	// Part names what it belongs to. It is empty for boxbuild's own programs.
	Part string
	// Mode and Data are zero for a file that a step generates.
	Mode fs.FileMode
	Data []byte
	// Link is set for a symbolic link, to its target.
	Link string
	// SameAs is set for a hard link, to the pinned file that it names. It takes the place
	// of what a pin has at Path.
	SameAs string
	// Optional marks a generated file that not every box has.
	Optional bool
}

// Milestone is a state that has the image's first layers.
type Milestone struct {
	State bk.State
	// Layers counts them, without the base image's.
	Layers int
	// Top is the state of the step that makes the last of them.
	Top bk.State
}

// Build returns the recipe for a box. Equal arguments give an equal graph, which the cache of tags relies on.
func Build(box pins.Box, options Options) (*Image, error) {
	platform, err := platforms.Parse(string(box.Platform))
	if err != nil {
		return nil, fmt.Errorf("box %s: %w", box.Name, err)
	}
	if len(box.Debs) == 0 {
		return nil, fmt.Errorf("box %s has no locked apt packages: run 'boxbuild pins update --box %[1]s'", box.Name)
	}
	if len(box.Gaps) > 0 {
		return nil, fmt.Errorf("%s is not available for %s: %s", box.Gaps[0].Pin, box.Platform, box.Gaps[0].Reason)
	}
	if row, _, err := agent.Choice(box.Agent).Find(); err != nil {
		return nil, fmt.Errorf("box %s: %w", box.Name, err)
	} else if row.Config == "" {
		box.Harness = pins.Harness{Kind: pins.HarnessNone}
	}
	g := &graph{box: box, platform: ocispec.Platform{OS: platform.OS, Architecture: platform.Architecture}}

	// The order is that of the layers, from most to least stable: an engine
	// must be sent every layer above the first one that changed.
	core := g.aptFiles()
	for i := range g.inputs {
		g.inputs[i].Urgent = true
	}
	branches := append([]bk.State{core}, g.devtools(core)...)
	g.milestone(branches...)
	program := g.agent(core)
	if len(program) > 0 {
		branches = append(branches, program...)
		g.milestone(branches...)
	}
	// The set-up is small and ends last, so an engine loads all that is below it while it runs.
	system, setup := g.aptSetup(core)
	branches = slices.Concat(branches, setup, g.gitLibrary(core), []bk.State{g.user(core)})
	if len(program) > 0 && !g.agentRow().NeedsNode {
		branches = append(branches, g.agentVersion(bk.Merge([]bk.State{core, program[0]}, bk.WithCustomName(g.agentRow().Command+": add the program to the core"))))
	}
	branches = append(branches, g.harness(system, program))
	// A team's additions come last, so that all projects share the layers below.
	branches = append(branches, g.additions(core, system)...)
	branches = append(branches, g.teamFiles(branches)...)
	branches = append(branches, g.addedAgent(branches)...)
	if g.err != nil {
		return nil, fmt.Errorf("box %s: %w", box.Name, g.err)
	}

	return &Image{
		State:      bk.Merge(branches, bk.WithCustomName("image: merge the layers")),
		Config:     g.config(options),
		Inputs:     g.inputs,
		Milestones: g.milestones,
		Own:        g.files,
	}, nil
}

// graph collects what the branches declare while they are put together.
type graph struct {
	box      pins.Box
	platform ocispec.Platform

	inputs     []Input
	layers     []string
	milestones []Milestone
	files      []Own
	// commands lists the paths in contract.Bin that are not in files.
	commands []string
	// err is the first pin that cannot go into a graph.
	err error
}

// milestone records that these branches are the layers so far, and returns them as one state.
func (g *graph) milestone(branches ...bk.State) bk.State {
	state := bk.Merge(slices.Clone(branches), bk.WithCustomName("image: merge the first layers"))
	g.milestones = append(g.milestones, Milestone{State: state, Layers: len(g.layers), Top: branches[len(branches)-1]})
	return state
}

func (g *graph) own(file Own) { g.files = append(g.files, file) }

func (g *graph) failf(format string, args ...any) {
	if g.err == nil {
		g.err = fmt.Errorf(format, args...)
	}
}
