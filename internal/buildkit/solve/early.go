package solve

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"boxbuild/internal/engine/images"
	"boxbuild/llb"
)

// earlyLoads gives the engine an image's leading layers while the later ones
// still build. It only saves time: whatever fails here, the final export
// sends the layers that are missing.
type earlyLoads struct {
	ctx     context.Context
	cancel  context.CancelFunc
	request Request
	engine  *Engine
	workers sync.WaitGroup

	mu sync.Mutex
	// waiting are the milestones that are not begun, and heads the vertices of their top layers.
	waiting []llb.Milestone
	heads   []digest.Digest
	// last is closed when the milestones that were begun have ended.
	last chan struct{}

	// refs keep the early layers in the engine until the complete image is there.
	refs []string
}

func startEarlyLoads(ctx context.Context, request Request) (*earlyLoads, error) {
	e := &earlyLoads{request: request, last: make(chan struct{})}
	close(e.last)
	e.ctx, e.cancel = context.WithCancel(ctx)
	for _, destination := range request.Destinations {
		if engine, ok := destination.(*Engine); ok {
			e.engine = engine
		}
	}
	if e.engine == nil {
		return e, nil
	}

	e.engine.held = sync.OnceValue(func() images.Held { return e.engine.Store.Held(e.ctx) })
	if !request.Builder.InEngine {
		go e.engine.held()
	}
	e.waiting = request.Targets[0].Milestones
	for _, milestone := range e.waiting {
		definition, err := Marshal(ctx, milestone.Top, false)
		if err != nil {
			return nil, err
		}
		head, err := definition.Head()
		if err != nil {
			return nil, err
		}
		e.heads = append(e.heads, head)
	}
	return e, nil
}

// observe begins a milestone, and those after it, once its step writes output and so
// really runs. After a cached one there is no work to overlap with.
func (e *earlyLoads) observe(status *client.SolveStatus) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, log := range status.Logs {
		if i := slices.Index(e.heads, log.Vertex); i >= 0 {
			for _, milestone := range e.waiting[i:] {
				previous, done := e.last, make(chan struct{})
				e.last = done
				e.workers.Go(func() {
					defer close(done)
					e.deliver(milestone, previous)
				})
			}
			e.waiting, e.heads = nil, nil
		}
	}
}

// deliver has a milestone's layers packed as soon as they are built. An engine takes
// layers only in their order, so it gets them once the previous milestone has ended.
func (e *earlyLoads) deliver(milestone llb.Milestone, previous <-chan struct{}) {
	// BuildKit shares the vertices of concurrent solves, so these build nothing twice.
	part := *e.request.Targets[0].Image
	part.State, part.Config.History = milestone.State, part.Config.History[:milestone.Layers]
	request := Request{
		Builder:      e.request.Builder,
		Targets:      []Target{{Image: &part, Base: e.request.Targets[0].Base}},
		Supply:       e.request.Supply,
		Destinations: []Destination{packed{}},
		NoCache:      e.request.NoCache,
		Progress:     e.request.Progress,
	}
	unobserved := func(*client.SolveStatus, roles) {}
	result, err := request.solve(e.ctx, unobserved)
	<-previous
	if err != nil {
		return
	}
	image := result.Images[0]
	if request.Builder.InEngine {
		engine := &Engine{Refs: []string{fmt.Sprint(e.engine.Refs[0], milestone.Layers)}}
		e.refs, request.Destinations = append(e.refs, engine.exportedRef()), []Destination{engine}
		_, _ = request.solve(e.ctx, unobserved)
	} else if e.engine.held().Leading(image.DiffIDs) < len(image.DiffIDs) {
		ref := images.LoadingRef(image.ConfigDigest)
		e.refs = append(e.refs, ref)
		if e.engine.load(e.ctx, &request, image, ref) == nil {
			e.engine.loaded = append(e.engine.loaded, image.DiffIDs)
		}
	}
}

// wait lets the milestones that were begun end, and begins no more.
func (e *earlyLoads) wait() {
	e.mu.Lock()
	last := e.last
	e.waiting, e.heads = nil, nil
	e.mu.Unlock()
	<-last
}

func (e *earlyLoads) close() {
	e.cancel()
	e.workers.Wait()
	for _, ref := range e.refs {
		e.engine.Store.Untag(e.ctx, ref)
	}
}
