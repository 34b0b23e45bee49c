// Package solve has BuildKit build the graphs of package llb, serves their
// inputs, and sends the result to an engine, a registry or a file.
package solve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/containerd/platforms"
	"github.com/docker/cli/cli/config"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/llb"
)

// compatibility fixes BuildKit's digest-affecting behaviour at that of 0.15,
// so that an upgrade of the builder changes no digest.
const compatibility = 20

// Target is the image of one platform.
type Target struct {
	*llb.Image
	// Base is the image that the graph builds on, if any.
	Base string
}

// Request is one build.
type Request struct {
	Builder *builder.Builder
	// Targets become one image, or an index of several.
	Targets []Target
	Supply  Supply

	Destinations       []Destination
	CacheFrom, CacheTo []client.CacheOptionsEntry
	NoCache            bool
	Progress           *Progress

	// If read is set, no image is exported: it reads files from the only target.
	read    func(context.Context, gateway.Reference) error
	session []session.Attachable
	// If built is set, it is called when the targets are built, and their export waits for it.
	built func()
}

// Destination is a place for the result.
type Destination interface {
	// exporter says what BuildKit is to do.
	exporter(*builder.Builder) client.ExportEntry
	// deliver does the rest, after a solve that succeeded.
	deliver(context.Context, *Request, *Result) error
}

// Solve builds the request's targets and delivers them to each destination.
func Solve(ctx context.Context, request Request) (*Result, error) {
	early, err := startEarlyLoads(ctx, request)
	if err != nil {
		return nil, err
	}
	defer early.close()
	if request.Builder.InEngine {
		// The export unpacks every layer that the engine lacks, even one that is on its way.
		request.built = early.wait
	}

	result, err := request.solveWithRetries(ctx, func(status *client.SolveStatus, graph roles) {
		early.observe(status)
		request.Progress.observe(status, graph)
	})
	if err != nil {
		return nil, err
	}
	early.wait()
	return result, request.deliver(ctx, result)
}

func (r *Request) deliver(ctx context.Context, result *Result) error {
	for _, destination := range r.Destinations {
		if err := destination.deliver(ctx, r, result); err != nil {
			return err
		}
	}
	return nil
}

// solveWithRetries repeats a solve that failed because of another one. Builds that overlap
// share their vertices, so one can inherit the cancellation or the broken
// transfer of another, and a builder that was killed can leave a [leftoverSnapshot].
func (r *Request) solveWithRetries(ctx context.Context, observe func(*client.SolveStatus, roles)) (*Result, error) {
	for pause := 100 * time.Millisecond; ; pause *= 2 {
		result, err := r.solve(ctx, observe)
		if _, transient := errors.AsType[transientError](err); !transient || pause > 2*time.Second {
			return result, err
		}
		// BuildKit keeps the failure until every build that shared it has left.
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Request) solve(ctx context.Context, observe func(*client.SolveStatus, roles)) (*Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	graph := roles{}
	for _, target := range r.Targets {
		definition, err := Marshal(ctx, target.State, r.NoCache)
		if err == nil {
			err = graph.add(definition)
		}
		if err != nil {
			return nil, err
		}
	}

	credentials := authprovider.LoadAuthConfig(config.LoadDefaultConfigFile(io.Discard))
	options := client.SolveOpt{
		CompatibilityVersion: compatibility,
		LocalMounts:          r.locals(ctx, cancel),
		// With a constant key BuildKit keeps the inputs, and asks only for new ones.
		SharedKey:    "boxbuild",
		CacheImports: r.CacheFrom,
		CacheExports: r.CacheTo,
		// BuildKit writes the cache imports into this map.
		FrontendAttrs: map[string]string{},
		Session:       append(r.session, authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{AuthConfigProvider: credentials})),
	}
	for _, destination := range r.Destinations {
		options.Exports = append(options.Exports, destination.exporter(r.Builder))
	}

	statuses, observed := make(chan *client.SolveStatus), make(chan struct{})
	failed := newFailure(graph, r.Progress.logLimit())
	go func() {
		defer close(observed)
		for status := range statuses {
			failed.observe(status)
			observe(status, graph)
		}
	}()
	response, err := r.Builder.Build(ctx, options, "boxbuild", r.define, statuses)
	<-observed
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	}
	if err != nil {
		return nil, failed.explain(r.Builder, err)
	}
	if r.read != nil {
		return nil, nil
	}
	return describe(ctx, r.Builder, response)
}

// define hands the graphs and their configs to BuildKit.
func (r *Request) define(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
	result := gateway.NewResult()
	var index exptypes.Platforms
	// BuildKit leaves the cache imports to the frontend, which is this function.
	var imports []gateway.CacheOptionsEntry
	if err := json.Unmarshal([]byte(cmp.Or(c.BuildOpts().Opts["cache-imports"], "[]")), &imports); err != nil {
		return nil, err
	}
	for _, target := range r.Targets {
		definition, err := Marshal(ctx, target.State, r.NoCache)
		if err != nil {
			return nil, err
		}
		solved, err := c.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), CacheImports: imports, Evaluate: r.built != nil})
		if err != nil {
			return nil, err
		}
		if r.built != nil {
			r.built()
		}
		if r.read != nil {
			return result, r.read(ctx, solved.Ref)
		}
		imageConfig, err := target.config(ctx, c)
		if err != nil {
			return nil, err
		}
		if len(r.Targets) == 1 {
			result.SetRef(solved.Ref)
			result.AddMeta(exptypes.ExporterImageConfigKey, imageConfig)
			return result, nil
		}
		id := platforms.Format(target.Config.Platform)
		result.AddRef(id, solved.Ref)
		result.AddMeta(exptypes.ExporterImageConfigKey+"/"+id, imageConfig)
		index.Platforms = append(index.Platforms, exptypes.Platform{ID: id, Platform: target.Config.Platform})
	}
	encoded, err := json.Marshal(index)
	result.AddMeta(exptypes.ExporterPlatformsKey, encoded)
	return result, err
}

// config puts the base image's history before the graph's. BuildKit would make
// up the missing entries otherwise, with the time of the build.
func (t Target) config(ctx context.Context, c gateway.Client) ([]byte, error) {
	image := t.Config
	if t.Base != "" {
		_, _, encoded, err := c.ResolveImageConfig(ctx, t.Base, sourceresolver.Opt{
			LogName:  "core: read the base image's config",
			ImageOpt: &sourceresolver.ResolveImageOpt{Platform: &image.Platform},
		})
		var base ocispec.Image
		if err == nil {
			err = json.Unmarshal(encoded, &base)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot get the base image %s: %w", t.Base, err)
		}
		for range base.RootFS.DiffIDs {
			image.History = slices.Concat([]ocispec.History{{Created: image.Created, CreatedBy: "base image"}}, image.History)
		}
	}
	return json.Marshal(image)
}
