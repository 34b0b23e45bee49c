package solve

import (
	"context"
	"sync"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/engine/images"
	"boxbuild/llb"
)

// earlyLoads sends an image's leading layers to the engine while the later
// ones still build. It only saves time: whatever fails here, the final load
// sends the layers that are missing.
type earlyLoads struct {
	ctx     context.Context
	cancel  context.CancelFunc
	request Request
	engine  *Engine

	milestones map[digest.Digest]llb.Milestone
	reached    chan llb.Milestone
	solved     chan struct{}
	worker     sync.WaitGroup
	// refs keep the early layers in the engine until the complete image is loaded.
	refs []string
}

func startEarlyLoads(ctx context.Context, request Request) (*earlyLoads, error) {
	e := &earlyLoads{request: request, solved: make(chan struct{}), milestones: map[digest.Digest]llb.Milestone{}}
	e.ctx, e.cancel = context.WithCancel(ctx)
	for _, destination := range request.Destinations {
		if engine, ok := destination.(*Engine); ok && !request.Builder.InEngine {
			e.engine = engine
		}
	}
	if e.engine == nil {
		return e, nil
	}

	e.engine.held = sync.OnceValue(func() images.Held { return e.engine.Store.Held(e.ctx) })
	go e.engine.held()
	for _, milestone := range request.Targets[0].Milestones {
		definition, err := Marshal(ctx, milestone.State, false)
		if err != nil {
			return nil, err
		}
		vertex, err := definition.Head()
		if err != nil {
			return nil, err
		}
		e.milestones[vertex] = milestone
	}
	e.reached = make(chan llb.Milestone, len(e.milestones))
	e.worker.Go(e.work)
	return e, nil
}

// observe queues each milestone whose step writes output, and so really runs.
// After a cached one there is no work to overlap with.
func (e *earlyLoads) observe(status *client.SolveStatus) {
	for _, log := range status.Logs {
		if milestone, ok := e.milestones[log.Vertex]; ok {
			delete(e.milestones, log.Vertex)
			e.reached <- milestone
		}
	}
}

func (e *earlyLoads) work() {
	for {
		select {
		case milestone := <-e.reached:
			e.load(milestone)
		case <-e.solved:
			return
		case <-e.ctx.Done():
			return
		}
	}
}

func (e *earlyLoads) load(milestone llb.Milestone) {
	// BuildKit shares the vertices of concurrent solves, so this one builds
	// nothing twice. It waits for the milestone and exports it.
	part := *e.request.Targets[0].Image
	part.State, part.Config.History = milestone.State, part.Config.History[:milestone.Layers]
	request := Request{
		Builder:      e.request.Builder,
		Targets:      []Target{{Image: &part, Base: e.request.Targets[0].Base}},
		Supply:       e.request.Supply,
		Destinations: []Destination{e.engine},
		NoCache:      e.request.NoCache,
		Progress:     e.request.Progress,
	}
	result, err := request.solve(e.ctx, func(*client.SolveStatus, roles) {})
	if err != nil {
		return
	}
	image := result.Images[0]
	if e.engine.held().Leading(image.DiffIDs) == len(image.DiffIDs) {
		return
	}
	ref := images.LoadingRef(image.ConfigDigest)
	e.refs = append(e.refs, ref)
	if e.engine.load(e.ctx, &request, image, ref) == nil {
		e.engine.loaded = append(e.engine.loaded, image.DiffIDs)
	}
}

// wait lets a load that is under way finish.
func (e *earlyLoads) wait() {
	close(e.solved)
	e.worker.Wait()
}

func (e *earlyLoads) close() {
	e.cancel()
	e.worker.Wait()
	for _, ref := range e.refs {
		e.engine.Store.Untag(e.ctx, ref)
	}
}
