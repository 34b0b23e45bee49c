package runtime

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

const (
	maxReason = 1024
	maxGrace  = 24 * time.Hour
	// awaitMain ends once the entrypoint has written what every exec relies on.
	awaitMain = `until [ -e /tmp/.boxbuild-started ]; do sleep 0.01; done`
)

// Start starts a sandbox, with what its volumes held when it stopped, and
// returns once it takes commands. It does nothing to one that is running.
func (s *Sandboxes) Start(ctx context.Context, workspaceID string) (Sandbox, error) {
	var found *container.InspectResponse
	box, err := s.change(ctx, workspaceID, func(box *Sandbox) (_ *Sandbox, err error) {
		if found, err = s.container(ctx, box.ContainerID); err != nil {
			return nil, err
		} else if found == nil {
			return nil, errorOf(ErrNotFound, "sandbox %q: %s", workspaceID, containerGone)
		} else if box.Running {
			return box, nil
		}
		return s.start(ctx, box, found)
	})
	if err == nil && box.Running {
		err = s.awaitGateway(ctx, &box, found.Config.Labels)
	}
	return box, err
}

func (s *Sandboxes) start(ctx context.Context, box *Sandbox, found *container.InspectResponse) (*Sandbox, error) {
	if err := checkRepos(box.Repos); err != nil {
		return nil, s.failed(ctx, box, err)
	}
	if err := s.guardStart(box, found.Config.Labels); err != nil {
		return nil, s.failed(ctx, box, err)
	}
	if err := checkSources(box.Repos, found.Mounts); err != nil {
		return nil, s.failed(ctx, box, err)
	}
	if err := s.intend(box, intent{Event: EventStarted}); err != nil {
		return nil, err
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if err := s.engine.start(ctx, box.ContainerID); errors.Is(err, ErrUnavailable) {
		return nil, err
	} else if err != nil {
		return nil, errors.Join(s.failed(ctx, box, err), s.fulfil(box.WorkspaceID))
	}
	// This fails if the container has ended already, which is explained next.
	ready, cancel := context.WithTimeout(ctx, cleanupTimeout/2)
	defer cancel()
	_, _ = s.probe(ready, box, shell(awaitMain))

	box, err := s.settleAfter(ctx, box, intent{})
	if err == nil && box != nil && box.Status == StatusError {
		return nil, errorOf(ErrNotRunning, "sandbox %q ended as soon as it started: %s", box.WorkspaceID, box.Error)
	}
	return box, err
}

// failed records why a sandbox did not start, and returns that cause.
func (s *Sandboxes) failed(ctx context.Context, box *Sandbox, cause error) error {
	_, err := s.record(ctx, box, Event{Type: EventError, Error: cause.Error()})
	return errors.Join(cause, err)
}

// checkRepos matters because the engine looks up each path anew at every start.
// Another box, given the folder above, could have swapped one for a symlink.
func checkRepos(repos []Repo) error {
	for _, repo := range repos {
		if _, err := os.Lstat(repo.Path); err != nil {
			return errorOf(ErrNotFound, "cannot mount the repository %s; put it back, or destroy the sandbox and create it again (%w)", repo.Name, err)
		}
		if err := checkUnlinked(repo.Path); err != nil {
			return err
		}
	}
	return nil
}

// checkSources does the same for what is mounted from inside a repository, such
// as the folder of a hidden file.
func checkSources(repos []Repo, mounts []container.MountPoint) error {
	for _, m := range mounts {
		if slices.ContainsFunc(repos, func(r Repo) bool { return within(r.Path, m.Source) }) {
			if err := checkUnlinked(m.Source); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkUnlinked(path string) error {
	if now := realPath(path); now != path {
		return invalidf("%s has become a symlink since the sandbox was created, and leads to %s; put it back, or destroy the sandbox and create it again", path, now)
	}
	return nil
}

// StopOptions says how to stop a sandbox.
type StopOptions struct {
	// Reason is recorded. The default is "requested".
	Reason string
	// Grace is the time between SIGTERM, which every process of the sandbox gets,
	// and SIGKILL. It is rounded up to seconds. Nil is ten.
	Grace *time.Duration
}

// Stop stops a sandbox and keeps its volumes. It does nothing to one that is
// not running. Either way it reports, through [Options.Warn], what changed in
// the repositories that a host tool would run.
func (s *Sandboxes) Stop(ctx context.Context, workspaceID string, opts StopOptions) (Sandbox, error) {
	grace := *cmp.Or(opts.Grace, new(stopGrace))
	if grace < 0 || grace > maxGrace {
		return Sandbox{}, invalidf("a grace of %v makes no sense; give one from 0 to 24 hours", grace)
	}
	if len(opts.Reason) > maxReason {
		return Sandbox{}, invalidf("the reason is over the limit of %d bytes; shorten it", maxReason)
	}
	return s.change(ctx, workspaceID, func(box *Sandbox) (*Sandbox, error) {
		box, err := s.stop(ctx, box, intent{Event: EventStopped, Reason: cmp.Or(opts.Reason, "requested")}, grace)
		if err == nil && box != nil {
			s.guardEnd(box)
		}
		return box, err
	})
}

func (s *Sandboxes) stop(ctx context.Context, box *Sandbox, why intent, grace time.Duration) (*Sandbox, error) {
	if !box.Running {
		return box, nil
	}
	stored := why
	stored.Until = time.Now().Add(grace + 30*time.Second)
	// A full disk must not keep what is filling it from being stopped. Without
	// the intent, a crash here loses only the reason.
	_ = s.intend(box, stored)
	_, err := s.engine.client.ContainerStop(ctx, box.ContainerID, client.ContainerStopOptions{Timeout: new(int(math.Ceil(grace.Seconds())))})
	if err != nil && !errdefs.IsNotFound(err) {
		return nil, engineError("stop the sandbox", err)
	}
	return s.settleAfter(ctx, box, why)
}

// DestroyOptions says how to destroy a sandbox.
type DestroyOptions struct {
	// Forget drops the record of a sandbox that is on another engine, such as
	// one that no longer exists. Whatever that engine holds stays there.
	Forget bool
}

// Destroy removes a sandbox and its own volumes, even while it runs, and never
// a repository. It reports as Stop does. A workspace with no sandbox is no
// error: existed tells.
func (s *Sandboxes) Destroy(ctx context.Context, workspaceID string, opts DestroyOptions) (existed bool, err error) {
	unlock, err := s.lock(ctx, workspaceID, false)
	if errors.Is(err, errSandboxBusy) {
		s.cutStopShort(ctx, workspaceID)
		unlock, err = s.lock(ctx, workspaceID, true)
	}
	if err != nil {
		return false, err
	}
	defer unlock()
	box, err := s.settle(ctx, workspaceID)
	if opts.Forget && errors.Is(err, errOtherEngine) {
		err = nil
	}
	if err != nil || box == nil {
		return false, err
	}
	// A full disk is a good reason to destroy a sandbox, so it must not prevent
	// that. Without the intent, a crash here reads as a removal by hand.
	_ = s.intend(box, intent{Event: EventDestroyed})
	return true, s.remove(ctx, box)
}

// cutStopShort spares Destroy the wait for the grace of a stop in progress.
func (s *Sandboxes) cutStopShort(ctx context.Context, workspaceID string) {
	box, _ := s.recorded(ctx, workspaceID)
	if box == nil {
		return
	}
	if begun, _ := s.intended(box); !begun.Until.IsZero() {
		_, _ = s.engine.client.ContainerKill(ctx, box.ContainerID, client.ContainerKillOptions{})
	}
}

// remove destroys a sandbox. Each step can be repeated.
func (s *Sandboxes) remove(ctx context.Context, box *Sandbox) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	err := s.removeFromEngine(ctx, box)
	if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	} else if err != nil {
		// Left standing, the intent would make every later list fail in the same way.
		return errors.Join(err, s.fulfil(box.WorkspaceID))
	}
	s.guardEnd(box)
	if _, err := s.record(ctx, box, Event{Type: EventDestroyed}); err != nil {
		return err
	}
	return s.fulfil(box.WorkspaceID)
}

func (s *Sandboxes) removeFromEngine(ctx context.Context, box *Sandbox) error {
	// A removal that a killed process began may still be going on.
	for box.ContainerID != "" {
		if err := s.engine.removeRun(ctx, box.ContainerID); err != nil {
			return err
		}
		if found, err := s.container(ctx, box.ContainerID); err != nil {
			return err
		} else if found == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	// They outlive a container that was removed by hand.
	for _, name := range box.Volumes {
		_, err := s.engine.client.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		if errdefs.IsConflict(err) {
			s.engine.warn("a volume of sandbox %q stays, since another container uses it: %v", box.WorkspaceID, err)
		} else if err != nil && !errdefs.IsNotFound(err) {
			return engineError("remove the volume "+name, err)
		}
	}
	return nil
}
