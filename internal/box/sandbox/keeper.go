package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

const maxKeeperOutput = 64 << 10

// reasonFile is where a keeper notes why it stopped a sandbox.
func (s *Sandboxes) reasonFile(box *Sandbox) string {
	return filepath.Join(s.dir, "keepers-v1", box.ID+".reason")
}

// takeLease comes before a sandbox's start. The history counts the sandbox as running
// while this process has the lease, and then while its keeper has.
func (s *Sandboxes) takeLease(ctx context.Context, box *Sandbox) (*state.Lease, error) {
	waiting, cancel := context.WithTimeout(ctx, container.CleanupTimeout)
	defer cancel()
	lease, err := s.engine.State.WaitLease(waiting, box.ID)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, fault.Of(fault.ErrConflict, "the last %s process of sandbox %q has not ended; resume or end it", keeperName, box.WorkspaceID)
	}
	return lease, err
}

// startKeeper starts the process that keeps a sandbox's covers in place, and passes it the lease.
// The caller then starts the container, unless that runs. Last it calls covered, which waits for the covers.
func (s *Sandboxes) startKeeper(box *Sandbox, found *api.InspectResponse, p *plan.Plan, lease *state.Lease) (covered func(context.Context) error, err error) {
	defer lease.Release()
	job := s.keeperJob(box, found, p)
	if job == nil {
		return func(context.Context) error { return nil }, nil
	}
	failed := func(cause any) error {
		return fault.Of(fault.ErrUnguarded, "cannot watch the folders of sandbox %q: %v", box.WorkspaceID, cause)
	}
	// This path still leads to a program that has been deleted or upgraded.
	program := "/proc/self/exe"
	if _, err := os.Stat(program); err != nil {
		if program, err = os.Executable(); err != nil {
			return nil, failed(err)
		}
	}
	cmd := &exec.Cmd{Path: program, Args: []string{keeperName, box.WorkspaceID}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, failed(err)
	} else if err := lease.PassTo(cmd); err != nil {
		return nil, failed(err)
	}
	outputs := make(chan string, 1)
	go func() {
		output, _ := io.ReadAll(io.LimitReader(out, maxKeeperOutput))
		outputs <- string(output)
		_ = cmd.Wait()
	}()
	// If this fails, the keeper has ended, and says why.
	_ = json.NewEncoder(in).Encode(job)
	return func(ctx context.Context) error {
		_ = in.Close()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case output := <-outputs:
			if output != keeperReady {
				return failed(cmp.Or(output, "its keeper has ended"))
			}
			return nil
		}
	}, nil
}

// ensureKeeper replaces the keeper of a running sandbox, if that was killed.
func (s *Sandboxes) ensureKeeper(ctx context.Context, box *Sandbox) error {
	if !gitguard.Begun(s.engine.State, box.ID) {
		return nil
	}
	lease, err := s.engine.State.TryLease(box.ID)
	if errors.Is(err, state.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Release()
	found, err := s.container(ctx, box.ContainerID)
	if found == nil || !alive(found.State.Status) {
		return err
	}
	p, err := s.planOf(ctx, box, found)
	if err != nil {
		return err
	}
	covered, err := s.startKeeper(box, found, p, lease)
	if err != nil {
		return err
	}
	return covered(ctx)
}

// awaitKeeperExit waits for the keeper of a sandbox that has ended.
func (s *Sandboxes) awaitKeeperExit(box *Sandbox) {
	ctx, cancel := context.WithTimeout(context.Background(), container.StopGrace)
	defer cancel()
	s.engine.State.AwaitEnd(ctx, box.ID)
}

// awaitKeeper is like awaitKeeperExit, and also reports why the keeper stopped the sandbox.
func (s *Sandboxes) awaitKeeper(box *Sandbox) {
	s.awaitKeeperExit(box)
	if reason := s.keeperReason(box); reason != "" {
		s.engine.Warn("%s: %s", box.running().Name, reason)
		_ = os.Remove(s.reasonFile(box))
	}
}

// keeperReason says why the keeper stopped a sandbox, or is "".
func (s *Sandboxes) keeperReason(box *Sandbox) string {
	reason, _ := files.Read(s.reasonFile(box), maxKeeperOutput)
	return string(reason)
}
