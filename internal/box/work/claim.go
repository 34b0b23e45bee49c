package work

import (
	"context"
	"errors"
	"fmt"
	"io"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/kube"
	"boxbuild/internal/fault"
)

// A claim is the [place] of a clone in a cluster: the workspace of the exported box that has its name.
type claim struct {
	c      *Clones
	r      *record
	access []kube.Access
	// box is nil until the claim has been located.
	box  *kube.Box
	task *kube.Task
}

var accessInPod = map[access]kube.Access{readOnly: kube.Read, writable: kube.Write}

func (c *Clones) claimOf(r *record, needed ...access) *claim {
	p := &claim{c: c, r: r}
	for _, a := range needed {
		p.access = append(p.access, accessInPod[a])
	}
	return p
}

// unused is never certain: a send may have been killed just before it found other content in the claim.
func (p *claim) unused() bool { return false }

func (p *claim) unfinished() string {
	if !p.r.Claim.Sending {
		return ""
	}
	return fmt.Sprintf("'boxbuild work send %s'", p.r.Name)
}

func (p *claim) locate(ctx context.Context) error {
	if p.box != nil {
		return nil
	}
	box, err := p.look(ctx)
	if err == nil {
		p.use(box)
	}
	return err
}

func (p *claim) use(box *kube.Box) { p.box, p.task = box, box.Task(p.c.engine.Warn, p.access...) }

// look compares the claim's UID before the cluster's address, which can change.
func (p *claim) look(ctx context.Context) (*kube.Box, error) {
	r := p.r
	unreachable := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return elsewhere{fault.Errorf("cannot reach %s: %w", r.Claim.Target, err)}
	}
	kubectl, err := kube.Find(r.Repository, r.Claim.Target)
	if err != nil {
		return nil, unreachable(err)
	}
	// With a context that it lacks kubectl fails, but with none it would try an address of its own.
	var server string
	resolve := func() (err error) {
		server, err = kubectl.Resolve(ctx)
		return err
	}
	if r.Claim.Context == "" {
		if err := resolve(); err != nil {
			return nil, unreachable(err)
		}
	}
	box, err := kubectl.Look(ctx, r.Name)
	if err != nil {
		return nil, unreachable(err)
	} else if box.ClaimUID() == r.Claim.UID {
		return box, nil
	} else if err := resolve(); err != nil {
		return nil, unreachable(err)
	} else if server != r.Engine {
		return nil, elsewhere{fault.Of(fault.ErrConflict, "the clone %s is in the cluster at %s, and the context %s now leads to %s; set KUBECONFIG as it was for 'boxbuild work send'",
			r.Name, r.Engine, kubectl.Context, server)}
	}
	fate := "deleted"
	if box.ClaimUID() != "" {
		fate = "deleted, and the one with its name is new"
	}
	return nil, fault.Of(fault.ErrNotFound, "the clone %s %w: its claim %s in %s was %s", r.Name, errGone, box.ClaimName(), r.Claim.Target, fate)
}

func (p *claim) running(context.Context) (bool, error) { return p.box.Running(), nil }

// checkFree finds nothing, since the box goes with its clone.
func (p *claim) checkFree(context.Context) error { return nil }

func (p *claim) runner(a access) clone.Runner {
	return func(ctx context.Context, script string, args []string, stdin io.Reader, stdout io.Writer) error {
		return p.task.Run(ctx, accessInPod[a], script, args, stdin, stdout)
	}
}

func (p *claim) close(ctx context.Context) {
	if p.task != nil {
		p.task.Close(ctx)
	}
}

// remove looks again, since the user may have taken long to consent, and no lock holds in a cluster.
func (p *claim) remove(ctx context.Context) error {
	now, err := p.look(ctx)
	switch {
	case errors.Is(err, errGone):
		// What has its name now may be somebody else's.
		p.c.engine.Warn("%v, so nothing there is removed", err)
		return nil
	case err != nil:
		return err
	case now.PodUID() != "" && (p.box == nil || now.PodUID() != p.box.PodUID()):
		return fault.Of(fault.ErrConflict, "a box has started on the clone %s meanwhile, so nothing was removed; repeat the command", p.r.Name)
	}
	if err := now.Remove(ctx); err != nil {
		return fmt.Errorf("cannot remove all of the box %s: %w", p.r.Name, err)
	}
	return nil
}
