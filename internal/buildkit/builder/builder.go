// Package builder finds a BuildKit daemon to solve the graph with. In order:
// the one that the user named, one at BuildKit's usual sockets, Docker's own
// where it gives the same digests, and else one that it starts as a container.
package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/moby/buildkit/client"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// Options says where to look for a builder.
type Options struct {
	// Addr is buildctl's --addr. Empty means BUILDKIT_HOST, and then a search.
	Addr string
	TLS  TLS
	// Image asks for a builder in a container of this image, unless an address
	// is given. Empty means the pinned image, and only as the last resort.
	Image string
	// Engine is called only when no buildkitd is named or running.
	Engine func(context.Context) (*engine.Client, error)
	// Notify, if set, receives a line for each slow step and each skipped builder.
	Notify func(string)
}

func (o Options) notify(format string, args ...any) {
	if o.Notify != nil {
		o.Notify(fmt.Sprintf(format, args...))
	}
}

// Builder is a connection to a BuildKit daemon that can solve the graph.
type Builder struct {
	*client.Client
	// Name tells a person which builder this is.
	Name string
	// InEngine marks Docker's built-in BuildKit, whose "image" exporter stores
	// straight into the engine.
	InEngine bool
}

// ErrNotStarted is [Find]'s error where [Connect] would start a container.
var ErrNotStarted = errors.New("the first build will start BuildKit in a container")

// Connect returns a builder that has answered and is new enough.
func Connect(ctx context.Context, opts Options) (*Builder, error) {
	return choose(ctx, opts, startContainer)
}

// Find is [Connect] without side effects: it pulls and starts nothing.
func Find(ctx context.Context, opts Options) (*Builder, error) {
	return choose(ctx, opts, findContainer)
}

func choose(ctx context.Context, opts Options, inContainer func(context.Context, *engine.Client, Options) (*Builder, error)) (*Builder, error) {
	if addr := cmp.Or(opts.Addr, os.Getenv("BUILDKIT_HOST")); addr != "" {
		return atAddress(ctx, addr, opts.TLS)
	}
	if opts.TLS != (TLS{}) {
		return nil, fault.Errorf("there is no address for %s: give %s, or set BUILDKIT_HOST", tlsSettings, addrSetting.Is("tcp://HOST:PORT"))
	}
	if opts.Image == "" {
		for _, addr := range usualAddresses() {
			b, err := atAddress(ctx, addr, TLS{})
			if err == nil {
				return b, nil
			}
			// A socket that is absent, stale or another user's needs no warning.
			if errors.Is(err, errTooOld) {
				opts.notify("Looking for another builder: %v", err)
			}
		}
	}

	if opts.Engine == nil {
		opts.Engine = engine.Connect
	}
	eng, err := opts.Engine(ctx)
	if err != nil {
		return nil, fault.Errorf("nothing to build with: give the address of a buildkitd (%s or BUILDKIT_HOST), or have an engine to run one in: %w", addrSetting, err)
	}
	if opts.Image == "" {
		facts, err := eng.Facts(ctx)
		if err != nil {
			return nil, err
		}
		// With the classic store, Docker's BuildKit cannot merge layers.
		if facts.ContainerdStore {
			b, err := builtIn(ctx, eng)
			if err == nil || ctx.Err() != nil {
				return b, err
			}
			opts.notify("Looking for another builder: %v", err)
		}
	}
	return inContainer(ctx, eng, opts)
}
