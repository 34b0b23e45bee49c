// Package work manages private clones: their records, their volumes or claims, and the boxes that fill and read them.
// Package clone has the git operations. Package runtime has the public API and its documentation.
package work

import (
	"context"
	"io"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/container"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// Clones manages the clones of one state folder.
type Clones struct {
	engine *container.Engine
	// connect must succeed before the engine's client is used.
	connect func(context.Context) error
}

// New returns the clones that are recorded in the engine's state folder.
func New(e *container.Engine) *Clones {
	return NewOnDemand(e, func(context.Context) error { return nil })
}

// NewOnDemand is New for an engine that gets its client from connect, which is called only for a clone on an engine.
func NewOnDemand(e *container.Engine, connect func(context.Context) error) *Clones {
	return &Clones{e, connect}
}

func checkName(name string) error {
	if !container.PlainName().MatchString(name) {
		return fault.Invalid("%.140q cannot name a clone: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	return nil
}

// open returns the repository that holds dir.
func (c *Clones) open(ctx context.Context, dir string) (*clone.Repo, error) {
	repo, err := clone.Open(ctx, files.RealPath(dir))
	if err != nil {
		return nil, err
	}
	return repo, c.adopt(ctx, repo)
}

// find returns the record of a clone that must exist.
func (c *Clones) find(repository, name string) (*record, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	r, err := read(c.file(repository, name))
	if r == nil && err == nil {
		err = fault.Of(fault.ErrNotFound, "%s has no clone named %s; 'boxbuild work list' shows its clones", repository, name)
	}
	return r, err
}

// ServiceLog is [container.Engine.ServiceLog] for a service that has run beside a clone.
func (c *Clones) ServiceLog(ctx context.Context, dir, name, service string, follow bool, w io.Writer) error {
	repo, err := c.open(ctx, dir)
	if err != nil {
		return err
	}
	r, err := c.find(repo.Dir, name)
	if err != nil {
		return err
	} else if r.Claim != nil {
		return fault.Invalid("the clone %s is in %s, where 'kubectl logs --all-containers %[1]s' shows its services' logs", name, r.Claim.Target)
	} else if err := c.connect(ctx); err != nil {
		return err
	}
	return c.engine.ServiceLog(ctx, r.owner(), service, follow, w)
}
