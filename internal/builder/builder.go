// Package builder finds a BuildKit daemon to solve the graph with.
package builder

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/appdefaults"

	"boxbuild/internal/engine"
)

// Options says where to look for a builder.
type Options struct {
	// Addr is buildctl's --addr. Empty means BUILDKIT_HOST, and then a search.
	Addr string
	TLS  TLS
	// Image replaces the pinned image of the builder that runs as a container.
	Image string
	// Engine is called only when no buildkitd is named or running.
	Engine func(context.Context) (*engine.Client, error)
	// Notify, if set, is told in a line what is about to take a while.
	Notify func(string)
}

// TLS holds buildctl's --tlsservername, --tlscacert, --tlscert, --tlskey and --tlsdir.
type TLS struct {
	ServerName, CACert, Cert, Key, Dir string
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

// Connect returns a builder that has answered.
func Connect(ctx context.Context, opts Options) (*Builder, error) {
	addr := cmp.Or(opts.Addr, os.Getenv("BUILDKIT_HOST"), appdefaults.Address)
	c, err := client.New(ctx, addr)
	if err != nil {
		return nil, err
	}
	info, err := c.Info(ctx)
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("cannot reach buildkitd at %s: %w", addr, err)
	}
	return &Builder{Client: c, Name: "buildkitd " + info.BuildkitVersion.Version + " at " + addr}, nil
}
