// Package runtime runs boxes on Docker or Podman, through the Engine API.
//
// A [Spec] says what a box is given, and everything else is withheld: see
// isolation.go for each flag and its reason. The same Spec serves one command,
// with [Engine.Run], and a named sandbox that outlives its commands.
//
// The package knows an image only by its reference, and never builds or pulls
// one. It takes nothing from the caller's environment into a box, unless asked
// to with [AddHostSettings].
package runtime

import (
	"context"
	"log"
	"path/filepath"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/work"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// Options configures [Connect]. The zero value is ready for use.
type Options struct {
	// Host is the engine's address, spelled as in DOCKER_HOST. When it is empty
	// the engine is found as the docker and podman commands find theirs.
	Host string
	// StateDir is the folder for records. The default is $XDG_STATE_HOME/boxbuild.
	StateDir string
	// Warn gets each warning, such as a limit that the
	// engine cannot enforce, or a file that the box left for a host tool to run.
	// Calls do not overlap. Messages may quote names that the box chose. When
	// Warn is nil they go to the standard logger, so that none is lost.
	Warn func(message string)
	// Probe makes Connect ask what the engine can enforce, which takes some 15 ms
	// and is otherwise left to the first box. It is for callers that have other
	// work to do meanwhile.
	Probe bool
}

func (o Options) store() (state.Store, error) {
	if o.StateDir == "" {
		return state.Default()
	}
	dir, err := filepath.Abs(o.StateDir)
	return state.Store(dir), err
}

func (o Options) warner() func(string) {
	if o.Warn == nil {
		return func(message string) { log.Print("boxbuild: ", text.CleanLines(message)) }
	}
	return o.Warn
}

// Engine is a connection to a container engine. It is safe for concurrent use.
type Engine struct {
	boxes *container.Engine
}

// Connect finds the engine and checks that it answers. If none does, the error
// matches [ErrUnavailable]. It also ends any command that an earlier
// [Sandboxes.Exec] had to leave running when the engine froze.
func Connect(ctx context.Context, opts Options) (*Engine, error) {
	e, err := opts.unconnected(ctx)
	if err != nil {
		return nil, err
	} else if err := opts.connect(ctx, e); err != nil {
		return nil, err
	}
	return &Engine{e}, nil
}

// unconnected returns an engine that has no client yet.
func (o Options) unconnected(ctx context.Context) (*container.Engine, error) {
	store, err := o.store()
	if err != nil {
		return nil, err
	}
	e := &container.Engine{State: store, Isolation: confine, OnWarn: o.warner(), Namer: fault.NamerOf(ctx)}
	e.Clones = work.NewWatcher(e)
	return e, nil
}

// connect gives e its client.
func (o Options) connect(ctx context.Context, e *container.Engine) (err error) {
	var client *engine.Client
	if o.Host == "" {
		client, err = engine.Connect(ctx)
	} else {
		client, err = engine.ConnectTo(ctx, o.Host)
	}
	if err != nil {
		return err
	}
	if o.Probe {
		if _, err := client.Facts(ctx); err != nil {
			_ = client.Close()
			return fault.Engine("connect", err)
		}
	}
	e.Client = client
	e.EndAbandonedExecs(ctx)
	return nil
}

// confine is isolation, as the packages that render a plan take it.
var confine container.Isolation = func(limits plan.Limits) *api.HostConfig { return isolation(Limits(limits)) }

// Close releases the connection. It stops no box.
func (e *Engine) Close() error { return e.boxes.Client.Close() }
