package container

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

const (
	// The labels of a service's containers: the name of the box's, that of the service,
	// the owner of its data, and on a keeper, plan.KeeperSuffix.
	serviceBoxLabel    = "boxbuild.service.box"
	serviceNameLabel   = "boxbuild.service.name"
	serviceOwnerLabel  = "boxbuild.service.owner"
	serviceKeeperLabel = "boxbuild.service.keeper"
)

// StartServices starts the services of a box that runs, if it has any, and lets its
// command begin once they answer. After it, call EndServices.
func (e *Engine) StartServices(ctx context.Context, p *plan.Plan) error {
	if len(p.Services.All) == 0 {
		return nil
	}
	var work sync.WaitGroup
	defer work.Wait()
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan error, len(p.Services.All)+1)
	for name := range p.Services.All {
		work.Go(func() { outcomes <- e.watchService(watching, p, name) })
	}
	// This ends with the box. Cancelling it would only add the cost of a signal.
	go func() { outcomes <- e.awaitPorts(context.WithoutCancel(ctx), p) }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-outcomes:
		// Services fail in many ways when the box ends, and that is the box's to explain.
		// The engine may report the two ends in either order.
		if err != nil && wait.For(ctx, 500*time.Millisecond) && !e.runs(ctx, p.Name) {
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

// ServiceRuns is true unless the engine says that an owner's service does not run.
func (e *Engine) ServiceRuns(ctx context.Context, owner, name string) bool {
	return e.runs(ctx, plan.ServiceName(owner, name))
}

// watchService starts a service, and returns why it has ended.
func (e *Engine) watchService(ctx context.Context, p *plan.Plan, name string) error {
	server := p.Server(name)
	if server.ProcessesOf != "" {
		if _, err := e.startService(ctx, p, name, plan.KeeperSuffix, p.Keeper(name)); err != nil {
			return err
		}
	}
	id, err := e.startService(ctx, p, name, "", server)
	if err != nil {
		return err
	}
	code, err := e.wait(ctx, id)
	if err != nil {
		return err
	}
	return e.serviceError(ctx, p.Services.Owner, name, fault.Messagef("ended with exit code %d before the command could start", code))
}

// startService starts one of a service's containers. suffix is empty for its server.
func (e *Engine) startService(ctx context.Context, p *plan.Plan, name, suffix string, c plan.Container) (string, error) {
	owner := p.Services.Owner
	id, err := e.createService(ctx, Request{
		Name: plan.ServiceName(owner, name) + suffix, Container: c,
		Labels:       map[string]string{serviceBoxLabel: p.Name, serviceNameLabel: name, serviceOwnerLabel: owner, serviceKeeperLabel: suffix},
		VolumeLabels: map[string]string{stateLabel: owner},
	})
	if own := p.Services.All[name].Image; own != "" && suffix != plan.KeeperSuffix && errors.Is(err, fault.ErrImageNotFound) {
		return "", fault.Of(fault.ErrImageNotFound, "the engine no longer has the image %s of the service %q; "+
			"'boxbuild run true' in a project that locks it gets it again, or else create the sandbox again", own, name)
	} else if err != nil {
		return "", err
	}
	if suffix == plan.KeeperSuffix && p.Services.All[name].Data != "" {
		if err := e.chownData(ctx, id); err != nil {
			return "", fault.Engine("prepare the data of the service "+name, err)
		}
	}
	// The port may answer, and so end ctx, before this call returns.
	starting, cancel := WithGracePeriod(ctx, StopGrace)
	defer cancel()
	_, err = e.Client.ContainerStart(starting, id, client.ContainerStartOptions{})
	return id, fault.Engine("start the service "+name, err)
}

// chownData makes an image's data folder the user's, as servers demand. Nothing in a
// container may change an owner, but the engine does when it unpacks an archive.
func (e *Engine) chownData(ctx context.Context, keeper string) error {
	return e.unpack(ctx, keeper, tar.Header{Typeflag: tar.TypeDir, Name: plan.KeeperData, Mode: 0o700, Uid: contract.UID, Gid: contract.UID}, nil)
}

// createService takes a name over from a box that has ended.
func (e *Engine) createService(ctx context.Context, r Request) (string, error) {
	for tries := 0; ; tries++ {
		id, err := e.Create(ctx, r)
		if !errors.Is(err, fault.ErrConflict) || tries == 100 {
			return id, err
		}
		found, err := e.Client.ContainerInspect(ctx, r.Name, client.ContainerInspectOptions{})
		if err != nil || found.Container.Config == nil {
			// It is being made or removed.
			wait.For(ctx, 100*time.Millisecond)
			continue
		}
		holder := found.Container.Config.Labels[serviceBoxLabel]
		if holder == r.Labels[serviceBoxLabel] {
			// The engine went on making it after the process that asked was killed.
			if err := e.Remove(ctx, found.Container.ID); err != nil {
				return "", err
			}
			continue
		} else if e.runs(ctx, holder) {
			return "", fault.Of(fault.ErrConflict, "another box on this workspace (%s) has the data of the service %q open; work in that box, end it, or leave the services out of this one with %s",
				holder, r.Labels[serviceNameLabel], fault.Field("Spec.Services").Is("nil"))
		}
		if err := e.EndServices(ctx, holder, false); err != nil {
			return "", err
		}
	}
}

// awaitPorts asks from inside the box, whose localhost the host cannot reach.
func (e *Engine) awaitPorts(ctx context.Context, p *plan.Plan) error {
	names := p.Services.Names()
	out, err := e.Probe(ctx, Running{ID: p.Name, Name: "the box"}, p.Waiter().Entrypoint)
	switch ready := helper.ServicesAnswered(out.Stdout); {
	case ready >= len(names):
		return nil
	case err != nil:
		return err
	case out.ExitCode != 1 || len(out.Stderr) > 0:
		return fmt.Errorf("cannot wait for the services: exit code %d: %q", out.ExitCode, out.Stderr)
	default:
		what := fault.Messagef("did not answer on port %d within %v; check that it listens there", p.Services.All[names[ready]].ListensOn(), helper.ServicesTimeout)
		return e.serviceError(ctx, p.Services.Owner, names[ready], what)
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
			_, _ = e.Client.ContainerStop(ctx, unit.id, client.ContainerStopOptions{Timeout: new(int(helper.ServiceGrace.Seconds()))})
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
	if what, crashed := crashOf(found.Container); err == nil && crashed {
		e.Warn("%v", e.serviceError(ctx, unit.owner, unit.name, what))
	}
}

// crashOf says how a service's container has ended, unless it runs or was asked to end.
func crashOf(c api.InspectResponse) (what fault.Message, crashed bool) {
	if c.State == nil || c.Config == nil || c.State.Running {
		return what, false
	}
	switch c.State.ExitCode {
	case 0, exitSignal + plan.SignalNumber("TERM"), exitSignal + plan.SignalNumber(c.Config.StopSignal):
		return what, false
	}
	what = fault.Messagef("ended with exit code %d", c.State.ExitCode)
	if c.State.OOMKilled {
		what = fault.Messagef("%s, out of memory; raise %s", what, fault.Field("Limits.Memory"))
	}
	return what, true
}
