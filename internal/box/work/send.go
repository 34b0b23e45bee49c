package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/kube"
	"boxbuild/internal/fault"
)

// SendOptions say where the boxes are, and what their clones take from the project.
type SendOptions struct {
	kube.Target
	Withheld Withheld
	// Trusted are the project's files that configure boxbuild.
	Trusted []string
}

// Sent is documented as runtime.Sent.
type Sent struct {
	Name      string `json:"name"`
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	Base      string `json:"base"`
	Earlier   bool   `json:"earlier"`
}

// A sender has what the boxes of one send share.
type sender struct {
	*Clones
	repo    *clone.Repo
	kubectl kube.Kubectl
	// template is a record without a name, an ID or a claim.
	template record
	seeding  clone.SeedOptions

	mu sync.Mutex
	// ofExports has the paths that an export's settings leave out, by those settings.
	ofExports map[string]clone.SeedOptions
}

// Send fills the workspaces of exported boxes with clones of the repository whose top is dir.
func (c *Clones) Send(ctx context.Context, dir string, names []string, opts SendOptions) ([]Sent, error) {
	for i, name := range names {
		if err := kube.CheckName(name); err != nil {
			return nil, err
		} else if slices.Contains(names[:i], name) {
			return nil, fault.Invalid("%s is named twice", name)
		}
	}
	s, err := c.newSender(ctx, dir, opts)
	if err != nil {
		return nil, err
	}
	sent, failures := make([]Sent, len(names)), make([]error, len(names))
	// A cluster that does not answer is reported once.
	up, down := context.WithCancelCause(ctx)
	defer down(nil)
	var group errgroup.Group
	group.SetLimit(clusterConcurrency)
	for i, name := range names {
		group.Go(func() (err error) {
			if up.Err() != nil {
				return nil
			} else if sent[i], err = s.send(ctx, name); errors.Is(err, fault.ErrUnavailable) && !isElsewhere(err) {
				down(err)
			} else if err != nil && ctx.Err() == nil {
				failures[i] = fmt.Errorf("cannot send the clone %s: %w", name, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	sent = slices.DeleteFunc(sent, func(s Sent) bool { return s.Name == "" })
	if up.Err() == nil {
		failures = append(failures, s.awaitStarts(ctx, sent)...)
	}
	return sent, errors.Join(append(failures, context.Cause(up))...)
}

// awaitStarts comes after all sends, so that a slow box holds up no other. 'kubectl logs' refuses a box that has not started.
func (s *sender) awaitStarts(ctx context.Context, sent []Sent) []error {
	failures, deadline := make([]error, len(sent)), time.Now().Add(kube.BoxTimeout)
	var group errgroup.Group
	group.SetLimit(clusterConcurrency)
	for i, box := range sent {
		group.Go(func() error {
			failures[i] = s.kubectl.AwaitBox(ctx, box.Name, deadline, s.engine.Warn)
			return nil
		})
	}
	_ = group.Wait()
	return failures
}

func (c *Clones) newSender(ctx context.Context, dir string, opts SendOptions) (*sender, error) {
	repo, err := c.open(ctx, dir)
	if err != nil {
		return nil, err
	} else if err := checkWhole(repo, dir); err != nil {
		return nil, err
	}
	s := &sender{Clones: c, repo: repo, ofExports: map[string]clone.SeedOptions{}}
	opts.Withheld.Private = append(slices.Clip(opts.Withheld.Private), clone.LostAndFound)
	s.template = record{Version: claimVersion, Repository: dir, Trusted: inside(dir, opts.Trusted), Withheld: opts.Withheld.relativeTo(dir)}
	if s.kubectl, err = kube.Find(dir, opts.Target); err != nil {
		return nil, err
	} else if s.template.Engine, err = s.kubectl.Resolve(ctx); err != nil {
		return nil, err
	} else if s.template.Project, err = c.projectAt(dir); err != nil {
		return nil, err
	} else if s.seeding, _, err = c.seedOptions(opts.Withheld, dir); err != nil {
		return nil, err
	}
	// Each clone would give the same warnings.
	var said sync.Map
	s.seeding.Warn = func(format string, args ...any) {
		if _, repeated := said.LoadOrStore(fmt.Sprintf(format, args...), true); !repeated {
			c.engine.Warn(format, args...)
		}
	}
	return s, nil
}

func (s *sender) send(ctx context.Context, name string) (Sent, error) {
	unlock, err := s.lock(ctx, s.repo.Dir, name)
	if err != nil {
		return Sent{}, err
	}
	defer unlock()
	box, err := s.kubectl.Look(ctx, name)
	if err != nil {
		return Sent{}, fmt.Errorf("cannot reach %s: %w", s.kubectl.Target, err)
	} else if box.ClaimUID() == "" {
		return Sent{}, fault.Of(fault.ErrNotFound, "%s has no claim %s; apply 'boxbuild export kubernetes --clone %s' first, or say where the box is with %s and %s",
			box.Target(), box.ClaimName(), name, fault.Field("SendOptions.Context"), fault.Field("SendOptions.Namespace"))
	}
	r, isNew, err := s.recordFor(ctx, name, box)
	if err != nil {
		return Sent{}, err
	}
	// A discard that is waiting for an answer has already reported what the clone holds.
	release, err := s.lockShared(r)
	if err != nil {
		return Sent{}, err
	}
	defer release()
	// The record is saved first, so that a kill cannot leave files without one.
	if err := s.save(r); err != nil {
		return Sent{}, err
	}
	earlier := !r.Claim.Sending
	if !earlier {
		if err := s.fill(ctx, r, box, isNew); err != nil {
			return Sent{}, err
		}
	}
	return Sent{Name: name, Context: r.Claim.Context, Namespace: r.Claim.Namespace, Base: r.Base, Earlier: earlier}, nil
}

// recordFor returns the record of the clone that is in the box's claim, or a new one if the name is free.
func (s *sender) recordFor(ctx context.Context, name string, box *kube.Box) (r *record, isNew bool, err error) {
	switch r, err = read(s.file(s.repo.Dir, name)); {
	case err != nil:
		return nil, false, err
	case r == nil:
	case r.Claim == nil:
		return nil, false, fault.Of(fault.ErrConflict, "a clone on the engine at %s has that name; export the box with another, or end the clone with 'boxbuild work discard %s'", r.Engine, name)
	case r.Claim.UID == box.ClaimUID() && r.Project != s.template.Project:
		return nil, false, fault.Of(fault.ErrConflict, "it has the work of an earlier project at %s; export the box with another name, or end the clone with 'boxbuild work discard %s'", r.Repository, name)
	case r.Claim.UID == box.ClaimUID():
		// The context may have a new name, or the cluster a new address.
		r.Engine, r.Claim.Target = s.template.Engine, box.Target()
		return r, false, nil
	default:
		err := s.claimOf(r).locate(ctx)
		if !errors.Is(err, errGone) {
			return nil, false, fault.Of(fault.ErrConflict, "a clone of that name was sent to another claim, in %s at %s; export the box with another name, or end that clone with 'boxbuild work discard %s'",
				r.Claim.Target, r.Engine, name)
		}
		s.engine.Warn("%v; sending a new one", err)
		if err := s.forget(ctx, s.repo, r); err != nil {
			return nil, false, err
		}
	}
	r = new(s.template)
	r.ID, r.Name, r.CreatedAt = newID(), name, time.Now().UTC()
	r.Claim = &claimRecord{Target: box.Target(), UID: box.ClaimUID(), Sending: true}
	return r, true, nil
}

// fill goes on from where the record says that an earlier send had come to. The box
// starts only once the record is complete, so no later send takes its work for a part of a clone.
func (s *sender) fill(ctx context.Context, r *record, box *kube.Box, isNew bool) error {
	p := s.claimOf(r, writable)
	p.use(box)
	defer p.close(ctx)
	run := p.runner(writable)
	if r.Start == "" {
		written, err := s.seed(ctx, r, box, run)
		if err != nil && (isNew && !written || errors.Is(err, errOccupied)) {
			// The claim has nothing of this clone's, so no discard may remove it.
			return cmp.Or(s.forget(context.WithoutCancel(ctx), s.repo, r), err)
		} else if err != nil {
			return err
		}
	}
	if err := clone.EndSend(ctx, run); err != nil {
		return err
	}
	r.Claim.Sending = false
	return s.save(r)
}

var errOccupied = errors.New("its workspace has other content")

// seed reports whether it may have written more to the workspace than its mark.
func (s *sender) seed(ctx context.Context, r *record, box *kube.Box, run clone.Runner) (written bool, err error) {
	further, err := s.withheldBy(box)
	if err != nil {
		return false, err
	}
	opts := s.seeding
	opts.ID, opts.Hidden, opts.Private = r.ID, union(opts.Hidden, further.Hidden), union(opts.Private, further.Private)
	// A sync leaves out the same.
	r.Trusted, r.Withheld = s.template.Trusted, s.template.Withheld
	r.Withheld.Hidden = union(r.Withheld.Hidden, without(further.Hidden, s.seeding.Hidden))
	r.Withheld.Private = union(r.Withheld.Private, without(further.Private, s.seeding.Private))

	// What is wrong with the repository is found before any Pod starts.
	origin, err := s.repo.Seed(ctx, opts, func(ctx context.Context, script string, args []string, stdin io.Reader, stdout io.Writer) error {
		if content, err := clone.BeginSend(ctx, r.ID, run); err != nil {
			return err
		} else if content != "" {
			return fault.Of(fault.ErrConflict, "%w (%s), and nothing there was changed; export the box with another name, or copy out what you need, "+
				"run 'kubectl delete pod/%s pvc/%s' in %s, and apply the export again", errOccupied, content, r.Name, box.ClaimName(), box.Target())
		} else if err := box.KeepClosed(ctx); err != nil {
			return err
		}
		written = true
		return run(ctx, script, args, stdin, stdout)
	})
	if err != nil {
		return written, err
	}
	r.Origin = origin
	return true, s.save(r)
}

// withheldBy returns the paths that the box's export leaves out, such as its env files. They are
// found apart from the project's, so that no pattern from a cluster can bring back one of those.
func (s *sender) withheldBy(box *kube.Box) (clone.SeedOptions, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := box.Withheld()
	paths, known := s.ofExports[stored]
	if known || stored == "" {
		return paths, nil
	}
	withheld, err := importWithheld(stored, s.repo.Dir)
	if err != nil {
		return paths, err
	} else if paths.Hidden, paths.Private, err = s.excluded(withheld, s.repo.Dir); err == nil {
		s.ofExports[stored] = paths
	}
	return paths, err
}
