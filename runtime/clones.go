package runtime

import (
	"cmp"
	"context"
	"io"
	"sync"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/kube"
	"boxbuild/internal/box/work"
	"boxbuild/internal/box/workspace"
)

// Clones reviews, applies and removes the private clones that [RunOptions] and [CreateOptions]
// ask for with Clone, and those that [Clones.Send] puts in a cluster. A clone is identified by any folder of its repository and by its name.
//
// Only git objects come back from a clone, and they are checked. Paths, patches and
// errors may hold any bytes that the box chose.
type Clones struct {
	boxes *container.Engine
	all   *work.Clones

	mu sync.Mutex
	// connected is set once the clones have a connection of their own.
	connected bool
}

// Clones returns the clones that are recorded in the engine's state folder.
func (e *Engine) Clones() *Clones { return &Clones{boxes: e.boxes, all: work.New(e.boxes)} }

// OpenClones is like [Engine.Clones], but connects to the engine only once it needs to, which
// it never does for a clone in a cluster. The result must be closed.
func OpenClones(ctx context.Context, opts Options) (*Clones, error) {
	boxes, err := opts.unconnected(ctx)
	if err != nil {
		return nil, err
	}
	c := &Clones{boxes: boxes}
	c.all = work.NewOnDemand(boxes, func(ctx context.Context) (err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.connected {
			err = opts.connect(ctx, boxes)
			c.connected = err == nil
		}
		return err
	})
	return c, nil
}

// Close releases the connection that the result of [OpenClones] may have made.
func (c *Clones) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.connected {
		return nil
	}
	return c.boxes.Client.Close()
}

// Send fills the workspaces of boxes that [ExportKubernetes] has put in a cluster, each with a
// clone of the repository whose top is dir. It runs the kubectl in PATH, and so do the other
// methods for such a clone. A clone that was sent before is left as it is, and one whose send was
// interrupted is completed. The error matches [ErrConflict] if a workspace has other content.
//
// It then waits up to 90 seconds for the boxes to start, and a Pod that fails before that is an error.
// One box's failure does not stop the others: the result has those that were sent, and the error joins the failures.
func (c *Clones) Send(ctx context.Context, dir string, names []string, opts SendOptions) ([]Sent, error) {
	dir, err := workspace.Find(dir)
	if err = cmp.Or(err, opts.Spec.Validate()); err != nil {
		return nil, err
	}
	spec, err := opts.Spec.Restrict(RestrictOptions{Folders: []string{dir}, Cloned: true, StateDir: c.boxes.State.Dir()})
	if err != nil {
		return nil, err
	}
	sent, err := c.all.Send(ctx, dir, names, work.SendOptions{
		Target: kube.Target{Context: opts.Context, Namespace: opts.Namespace}, Withheld: spec.withheld(), Trusted: spec.ReadOnly,
	})
	return convertSlice(sent, func(s work.Sent) Sent { return Sent(s) }), err
}

func (s Spec) withheld() work.Withheld { return work.Withheld{Hiding: s.hiding(), Private: s.Private} }

// List returns the clones of the repository that holds dir, without their Files. If dir is "",
// it returns those of every repository.
func (c *Clones) List(ctx context.Context, dir string) ([]Work, error) {
	all, err := c.all.List(ctx, dir)
	return convertSlice(all, publicWork), err
}

// Diff returns a clone's changes, committed or not, that have not yet been applied to the
// current branch. Unless patch is nil, it is called with the changes as a unified diff. The
// repository is not changed.
func (c *Clones) Diff(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	w, err := c.all.Diff(ctx, dir, name, false, patch)
	return publicWork(w), err
}

// DiffAll is like Diff, but returns all changes since the clone was made or last synced, applied or not.
func (c *Clones) DiffAll(ctx context.Context, dir, name string, patch func(io.Reader) error) (Work, error) {
	w, err := c.all.Diff(ctx, dir, name, true, patch)
	return publicWork(w), err
}

// Apply adds what Diff returns to the current branch: the clone's new commits, and one more for its
// uncommitted changes. It runs no hook. A conflict is not an error: the files in Applied.Conflicts have
// git's markers. After an error nothing has changed. It matches [ErrConflict] if uncommitted work is in the way.
func (c *Clones) Apply(ctx context.Context, dir, name string, opts ApplyOptions) (Work, Applied, error) {
	w, applied, err := c.all.Apply(ctx, dir, name, work.ApplyOptions(opts))
	return publicWork(w), publicApplied(applied), err
}

// Sync merges the current branch's commits into a clone, without its hidden files. The clone's
// uncommitted changes are committed first. A conflict is not an error: the clone's files in
// Synced.Conflicts have git's markers, for its agent to resolve. The repository is not changed.
func (c *Clones) Sync(ctx context.Context, dir, name string) (Synced, error) {
	synced, err := c.all.Sync(ctx, dir, name, c.withheldNow)
	return publicSynced(synced), err
}

// withheldNow returns what a repository's projects keep out of a clone today.
func (c *Clones) withheldNow(repository, ociRuntime string) (work.Withheld, error) {
	// With no network, the projects have no provider to disagree on.
	spec := Spec{Runtime: ociRuntime, Network: Network{Mode: NetworkNone}}
	spec, err := spec.Restrict(RestrictOptions{Folders: []string{repository}, Cloned: true, StateDir: c.boxes.State.Dir()})
	return spec.withheld(), err
}

// Discard removes a clone, with its history, caches and service data. The error matches
// [ErrUnapplied] if the clone has work that was never applied, and [ErrConflict] if a box is using it.
//
// In a cluster it removes the objects that the export made for the box, which include no
// Secret. A Pod that is still running there counts as unapplied work.
func (c *Clones) Discard(ctx context.Context, dir, name string, opts DiscardOptions) error {
	return c.all.Discard(ctx, dir, name, work.DiscardOptions(opts), nil)
}

// DiscardAsking is like Discard, but passes an [ErrUnapplied] error to consent, and discards the clone
// if that returns true. No box can use the clone meanwhile, so only the work that the error names is lost.
func (c *Clones) DiscardAsking(ctx context.Context, dir, name string, opts DiscardOptions, consent func(unapplied error) bool) error {
	return c.all.Discard(ctx, dir, name, work.DiscardOptions(opts), consent)
}

// ServiceLog is [Engine.ServiceLog] for a service of a run on a clone.
func (c *Clones) ServiceLog(ctx context.Context, dir, name, service string, follow bool, w io.Writer) error {
	return c.all.ServiceLog(ctx, dir, name, service, follow, w)
}
