package container

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
)

// serviceGrace is a little over the one that services.py gives.
const serviceGrace = 25 * time.Second

// StartServices starts the services of the running container named box, and lets its
// command begin once they answer. plan may be nil. After it, call EndServices.
func (e *Engine) StartServices(ctx context.Context, plan *Services, box string) error {
	if plan == nil {
		return nil
	}
	var work sync.WaitGroup
	defer work.Wait()
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan error, len(plan.All)+1)
	for name := range plan.All {
		work.Go(func() { outcomes <- e.watchService(watching, plan, box, name) })
	}
	// This ends with the box. Cancelling it would only add the cost of a signal.
	go func() { outcomes <- e.awaitPorts(context.WithoutCancel(ctx), plan, box) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-outcomes:
		// Services fail in many ways when the box ends, and that is the box's to explain.
		// The engine may tell of the two ends in either order.
		if err != nil && Sleep(ctx, 500*time.Millisecond) && !e.runs(ctx, box) {
			return nil
		}
		return err
	}
}

// runs is true unless the engine says that a container has ended or is gone.
func (e *Engine) runs(ctx context.Context, container string) bool {
	found, err := e.Client.ContainerInspect(ctx, container, client.ContainerInspectOptions{})
	if err != nil {
		return !errdefs.IsNotFound(err)
	}
	return found.Container.State != nil && found.Container.State.Running
}

// watchService starts a service, and returns why it has ended.
func (e *Engine) watchService(ctx context.Context, plan *Services, box, name string) error {
	blueprints, err := e.serviceBlueprints(ctx, plan, box, name)
	if err != nil {
		return err
	}
	var id string
	for _, b := range blueprints {
		keeper := b.Config.Labels[serviceKeeperLabel]
		if id, err = e.createService(ctx, serviceContainer(plan.Owner, name)+keeper, b); err != nil {
			return err
		}
		if keeper != "" && plan.All[name].Data != "" {
			if err := e.giveData(ctx, id); err != nil {
				return fault.Engine("prepare the data of the service "+name, err)
			}
		}
		// The port may answer, and so end ctx, before this call returns.
		starting, cancel := WithGracePeriod(ctx, StopGrace)
		_, err = e.Client.ContainerStart(starting, id, client.ContainerStartOptions{})
		if cancel(); err != nil {
			return fault.Engine("start the service "+name, err)
		}
	}
	code, err := e.wait(ctx, id)
	if err != nil {
		return err
	}
	return e.serviceError(ctx, plan.Owner, name, fmt.Sprintf("ended with exit code %d before the command could start", code))
}

// giveData makes an image's data folder the user's, as servers demand. Nothing in a
// container may change an owner, but the engine does when it unpacks an archive.
func (e *Engine) giveData(ctx context.Context, keeper string) error {
	return e.unpack(ctx, keeper, tar.Header{Typeflag: tar.TypeDir, Name: keeperData, Mode: 0o700, Uid: contract.UID, Gid: contract.UID}, nil)
}

// createService takes a name over from a box that has ended.
func (e *Engine) createService(ctx context.Context, container string, b *Blueprint) (string, error) {
	name := b.Config.Labels[serviceNameLabel]
	for tries := 0; ; tries++ {
		id, err := e.Create(ctx, container, b)
		if !errors.Is(err, fault.ErrConflict) || tries == 100 {
			return id, err
		}
		found, err := e.Client.ContainerInspect(ctx, container, client.ContainerInspectOptions{})
		if err != nil || found.Container.Config == nil {
			// It is being made or removed.
			Sleep(ctx, 100*time.Millisecond)
			continue
		}
		holder := found.Container.Config.Labels[serviceBoxLabel]
		if holder == b.Config.Labels[serviceBoxLabel] {
			// The engine went on making it after the process that asked was killed.
			if err := e.Remove(ctx, found.Container.ID); err != nil {
				return "", err
			}
			continue
		} else if e.runs(ctx, holder) {
			return "", fault.Of(fault.ErrConflict, "another box on this workspace (%s) has the data of the service %q open; work in that box, end it, or leave the services out of this one with Spec.Services=nil", holder, name)
		}
		if err := e.EndServices(ctx, holder, false); err != nil {
			return "", err
		}
	}
}

// awaitPorts asks from inside the box, whose localhost the host cannot reach.
func (e *Engine) awaitPorts(ctx context.Context, plan *Services, box string) error {
	names, command := plan.names(), servicesCommand("ready", seconds(servicePatience))
	for _, name := range names {
		command = append(command, plan.All[name].probe())
	}
	out, err := e.Probe(ctx, Running{ID: box, Name: "the box"}, command)
	switch ready := bytes.Count(out.Stdout, []byte("ready\n")); {
	case ready >= len(names):
		return nil
	case err != nil:
		return err
	case out.ExitCode != 1 || len(out.Stderr) > 0:
		return fmt.Errorf("cannot wait for the services: exit code %d: %q", out.ExitCode, out.Stderr)
	default:
		what := fmt.Sprintf("did not answer on port %d within %v; check that it listens there", plan.All[names[ready]].ListensOn(), servicePatience)
		return e.serviceError(ctx, plan.Owner, names[ready], what)
	}
}

// A serviceUnit is one container of a service.
type serviceUnit struct {
	id, name, owner string
	keeper, running bool
}

func (e *Engine) serviceUnits(ctx context.Context, box string) (units []serviceUnit, err error) {
	listed, err := e.Client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", serviceBoxLabel+"="+box)})
	for _, c := range listed.Items {
		units = append(units, serviceUnit{c.ID, c.Labels[serviceNameLabel], c.Labels[serviceOwnerLabel], c.Labels[serviceKeeperLabel] != "", c.State == "running"})
	}
	return units, fault.Engine("list the services", err)
}

// EndServices stops and removes the services of the container named box, and keeps
// their logs and data. With report, it warns of those that did not end well.
func (e *Engine) EndServices(ctx context.Context, box string, report bool) error {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	units, err := e.serviceUnits(ctx, box)
	each := func(keepers bool, do func(serviceUnit) error) error {
		var work errgroup.Group
		for _, unit := range units {
			if unit.keeper == keepers {
				work.Go(func() error { return do(unit) })
			}
		}
		return work.Wait()
	}
	stop := func(unit serviceUnit) error {
		if unit.running {
			// If this fails, the removal kills it or says why not.
			_, _ = e.Client.ContainerStop(ctx, unit.id, client.ContainerStopOptions{Timeout: new(int(serviceGrace.Seconds()))})
		}
		return nil
	}
	remove := func(unit serviceUnit) error { return e.Remove(ctx, unit.id) }
	finish := func(unit serviceUnit) error {
		if report {
			e.reportService(ctx, unit)
		}
		e.saveServiceLog(ctx, unit)
		return remove(unit)
	}
	// Keepers go first. They stop their services, which a second signal might hurry.
	return cmp.Or(err, each(true, stop), each(false, stop), each(false, finish), each(true, remove))
}

func (e *Engine) reportService(ctx context.Context, unit serviceUnit) {
	found, err := e.Client.ContainerInspect(ctx, unit.id, client.ContainerInspectOptions{})
	if err != nil || found.Container.State == nil {
		return
	}
	state := found.Container.State
	switch state.ExitCode {
	case 0, exitSignal + linuxSignals["TERM"], exitSignal + signalNumber(found.Container.Config.StopSignal):
		return
	}
	what := fmt.Sprintf("ended with exit code %d", state.ExitCode)
	if state.OOMKilled {
		what += ", out of memory; raise Limits.Memory"
	}
	e.Warn("%v", e.serviceError(ctx, unit.owner, unit.name, what))
}
