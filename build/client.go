// Package build takes a box from its declaration to a verified image:
//
//	Resolve   a declaration, to a lock
//	Select    one box of the lock, for one platform
//	Ensure    that the engine has its image, or send it elsewhere with Image
//	Verify    an image against the lock
//
// The boxbuild command is these calls, with flags and printing. Package runtime
// runs the image.
package build

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"boxbuild/internal/buildkit/builder"
	"boxbuild/internal/buildkit/solve"
	"boxbuild/internal/engine"
	"boxbuild/internal/engine/images"
	"boxbuild/internal/fetch"
	"boxbuild/internal/kind"
)

// ErrInvalid is matched by the error for options that can never work.
var ErrInvalid = kind.ErrInvalid

// Options configure a Client. The zero value uses this machine's cache, package
// indexes, builder and engine, and prints nothing.
type Options struct {
	// Host is the container engine's address, spelled as in DOCKER_HOST. When it is
	// empty, the engine is found as the docker and podman commands find theirs.
	// Give runtime.Options the same Host to run the image.
	Host string
	// Offline reads inputs only from the download cache.
	Offline bool
	Builder Builder
	// GatewayProgram is the path of the boxbuild command that the gateway's image is made
	// of. The default is the one on the PATH. For another platform than the command's, the
	// Linux binary that `make install` or `make dist` put with it is used.
	GatewayProgram string
	// Notify receives each message for the user. Control characters are not escaped.
	Notify func(string)
	// Progress shows builds, in a ProgressMode: "auto" (the default), "tty", "plain" or "quiet".
	Progress     io.Writer
	ProgressMode string
}

// Builder chooses the BuildKit daemon. With the zero value one is found or started.
type Builder struct {
	// Addr is a buildkitd's address. The default is BUILDKIT_HOST.
	Addr string
	// TLS has the name in that buildkitd's certificate, and paths of PEM files or
	// of a folder with ca.pem, cert.pem and key.pem.
	TLS struct{ ServerName, CACert, Cert, Key, Dir string }
	// Image is the BuildKit image to start in the engine, in place of the pinned one.
	Image string
}

// A Client reads settings and connects to daemons only as its calls need them.
// It is safe for concurrent use.
type Client struct {
	opts    Options
	fetcher func() (*fetch.Fetcher, error)
	connect func(context.Context) (*builder.Builder, error)
	// display is the running build's progress display, which also shows downloads.
	display atomic.Pointer[solve.Progress]

	mu     sync.Mutex
	engine *engine.Client
}

// New returns a Client. Close it after use.
func New(opts Options) *Client {
	if opts.Notify == nil {
		opts.Notify = func(string) {}
	}
	opts.ProgressMode = cmp.Or(opts.ProgressMode, "auto")
	if opts.Progress == nil {
		opts.Progress, opts.ProgressMode = io.Discard, "quiet"
	}
	c := &Client{opts: opts}
	c.fetcher = sync.OnceValues(func() (*fetch.Fetcher, error) {
		return fetch.New(fetch.Options{
			Offline:  opts.Offline,
			Progress: func(p fetch.Progress) { c.display.Load().Download(p.Pin, p.Done, p.Size, p.Finished) },
			Warn: func(line string) {
				if display := c.display.Load(); display == nil || !display.Warn(line) {
					opts.Notify(line)
				}
			},
		})
	})
	c.connect = func(ctx context.Context) (*builder.Builder, error) {
		return builder.Connect(ctx, builder.Options{
			Addr: opts.Builder.Addr, TLS: opts.Builder.TLS, Image: opts.Builder.Image, Engine: c.connectEngine, Notify: opts.Notify,
		})
	}
	return c
}

// Close ends the connection to the engine, if there is one.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine == nil {
		return nil
	}
	return c.engine.Close()
}

func (c *Client) notef(format string, args ...any) { c.opts.Notify(fmt.Sprintf(format, args...)) }

func (c *Client) indexes() (kind.Env, error) {
	fetcher, err := c.fetcher()
	return kind.Env{Fetcher: fetcher, Notify: c.opts.Notify, Run: c.run}, err
}

// showProgress starts a display, which shows downloads too until done is called.
func (c *Client) showProgress() (progress *solve.Progress, done func(), err error) {
	if progress, err = solve.NewProgress(c.opts.Progress, c.opts.ProgressMode); err != nil {
		return nil, nil, err
	}
	c.display.Store(progress)
	return progress, func() {
		c.display.CompareAndSwap(progress, nil)
		progress.Close()
	}, nil
}

func (c *Client) connectEngine(ctx context.Context) (_ *engine.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine != nil {
		return c.engine, nil
	}
	if c.opts.Host == "" {
		c.engine, err = engine.Connect(ctx)
	} else {
		c.engine, err = engine.ConnectTo(ctx, c.opts.Host)
	}
	return c.engine, err
}

func (c *Client) images(ctx context.Context) (*images.Store, error) {
	client, err := c.connectEngine(ctx)
	if err != nil {
		return nil, err
	}
	return &images.Store{Engine: client}, nil
}
