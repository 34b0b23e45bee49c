package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	api "github.com/moby/moby/api/types/container"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/state"
)

const maxKeeperOutput = 64 << 10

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

// A keeperProcess is a keeper as the process that started it sees it. Nil is one that had nothing to do.
type keeperProcess struct {
	box *Sandbox
	in  io.WriteCloser
	// covers gets the keeper's report on those, if it has any, and failure one on its gateway.
	covers, failure chan error
}

// startKeeper starts the process that keeps a sandbox's covers in place, if it is given the lease for that, and is
// its gateway, if it is given credentials. It also restarts services that crash. The caller then starts the
// container, unless that runs. Last it calls covered, and serve.
func (s *Sandboxes) startKeeper(box *Sandbox, found *api.InspectResponse, p *plan.Plan, lease *state.Lease, credentials *gateway.Credentials) (*keeperProcess, error) {
	job := keeperJob{Engine: s.engine.Client.Host(), State: s.engine.State, Box: *box, Credentials: credentials, Names: s.engine.Namer.Spell(s.settings...)}
	if lease != nil {
		defer lease.Release()
		job.Covers = s.coversJob(box, found, p)
	}
	// A keeper with no covers holds no lease, so only the start can tell that there is no other.
	if job.Covers != nil || !alive(found.State.Status) {
		job.Services = box.Services
	}
	if job.Covers == nil && job.Credentials == nil && len(job.Services) == 0 {
		return nil, nil
	}
	failed := func(cause error) error {
		return fmt.Errorf("cannot start the %s process of sandbox %q: %w", keeperName, box.WorkspaceID, cause)
	}
	cmd, err := detached.Command(keeperName, box.WorkspaceID)
	if err != nil {
		return nil, failed(err)
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	err = cmp.Or(inErr, outErr)
	if err == nil && job.Covers != nil {
		err = lease.PassTo(cmd)
	} else if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, failed(err)
	}
	k := &keeperProcess{box: box, in: in, failure: make(chan error, 1)}
	if job.Covers != nil {
		k.covers = make(chan error, 1)
	}
	go func() {
		k.listen(out)
		_ = cmd.Wait()
	}()
	// If this fails, the keeper has ended, and says why.
	_ = json.NewEncoder(in).Encode(job)
	return k, nil
}

// listen passes on the first report of each kind, until the keeper ends.
func (k *keeperProcess) listen(out io.Reader) {
	offer := func(to chan error, err error) {
		select {
		case to <- err:
		default:
		}
	}
	reports := json.NewDecoder(io.LimitReader(out, maxKeeperOutput))
	for {
		var r keeperReport
		if reports.Decode(&r) != nil {
			offer(k.covers, errors.New("its keeper has ended"))
			return
		}
		if r.Covered {
			offer(k.covers, nil)
		} else if r.Error != "" {
			offer(k.covers, errors.New(r.Error))
		}
		if cause := cmp.Or(r.GatewayError, r.Error); r.Conflict {
			offer(k.failure, fault.Of(fault.ErrConflict, "%s", cause))
		} else if cause != "" {
			offer(k.failure, errors.New(cause))
		}
	}
}

// covered tells the keeper that the container has been started, and waits for the covers.
func (k *keeperProcess) covered(ctx context.Context) error {
	if k == nil {
		return nil
	}
	_, _ = io.WriteString(k.in, "{}")
	if k.covers == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-k.covers:
		if err != nil {
			return fault.Of(fault.ErrUnguarded, "cannot watch the folders of sandbox %q: %v", k.box.WorkspaceID, err)
		}
		return nil
	}
}

// serve lets the keeper be the gateway, unless a monitor has taken the sandbox. It can be repeated.
func (k *keeperProcess) serve() {
	if k != nil {
		_ = k.in.Close()
	}
}

func (k *keeperProcess) gatewayFailed() <-chan error {
	if k == nil {
		return nil
	}
	return k.failure
}

// ensureKeeper replaces what a running sandbox has lost with a keeper or monitor that was killed. With
// nil for opts it leaves the gateway alone. Unless that is required, a missing key is only reported.
func (s *Sandboxes) ensureKeeper(ctx context.Context, box *Sandbox, opts *StartOptions, required bool) (err error) {
	var lease *state.Lease
	if gitguard.Begun(s.engine.State, box.ID) {
		if lease, err = s.engine.State.TryLease(box.ID); err == nil {
			defer lease.Release()
		} else if !errors.Is(err, state.ErrLocked) {
			return err
		}
	}
	unserved := opts != nil && box.Network != plan.None && !s.engine.State.Alive(box.gatewayLease())
	if lease == nil && !unserved {
		return nil
	}
	found, err := s.container(ctx, box.ContainerID)
	if found == nil || !alive(found.State.Status) {
		return err
	}
	p, err := s.planOf(ctx, box, found)
	if err != nil {
		return err
	}
	var host hostSide
	var badOptions error
	if unserved {
		// The covers come back whatever is wrong with these.
		host, badOptions = s.findHostSide(ctx, box, found, p, *opts)
		host.awaitsMonitor = host.awaitsMonitor || !required
	}
	k, err := s.startKeeper(box, found, p, lease, host.credentials)
	if err != nil {
		return err
	}
	defer k.serve()
	if err := cmp.Or(k.covered(ctx), badOptions); err != nil || !unserved {
		return err
	}
	return s.connect(ctx, box, p, host, k)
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
	if reason := s.readNote(box, noteReason); reason != "" {
		s.engine.Warn("%s: %s", box.running().Name, reason)
		_ = os.Remove(s.noteFile(box, noteReason))
	}
}

// keeperReason says why the keeper stopped a sandbox, or is "".
func (s *Sandboxes) keeperReason(box *Sandbox) string {
	if s.readNote(box, noteReason) == "" {
		return ""
	}
	// The keeper withdraws its reason if the sandbox turns out to have ended by itself.
	s.awaitKeeperExit(box)
	return s.readNote(box, noteReason)
}
