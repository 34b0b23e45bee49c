package container

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/service"
	"boxbuild/internal/box/terminal"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

const (
	savedLines    = 2000
	maxServiceLog = 4 * units.MiB
)

// serviceLogs is the folder for the logs of an owner's services that have ended.
func (e *Engine) serviceLogs(owner string) string {
	return e.State.Path(state.ServiceLogs, e.key(), text.ShortHash(owner))
}

func (e *Engine) lastLines(ctx context.Context, container string, lines int) ([]byte, error) {
	log := text.Head{Limit: maxServiceLog}
	err := e.Logs(ctx, container, client.ContainerLogsOptions{Tail: strconv.Itoa(lines)}, &log, &log)
	return log.Bytes(), err
}

// serviceError says what became of a service whose container still exists.
func (e *Engine) serviceError(ctx context.Context, owner, name string, what fault.Message) error {
	log, _ := e.lastLines(ctx, plan.ServiceName(owner, name), text.TailLines)
	if len(log) == 0 {
		return fault.Of(fault.ErrNotRunning, "the service %q %s. It printed nothing", name, what)
	}
	return fault.Of(fault.ErrNotRunning, "the service %q %s. Its last lines ('boxbuild logs' shows more):%s", name, what, new(text.Tail(log)).Lines())
}

func (e *Engine) saveServiceLog(ctx context.Context, unit serviceUnit) {
	log, err := e.lastLines(ctx, unit.id, savedLines)
	if err != nil || service.CheckName(unit.name) != nil {
		return
	}
	if err := state.WriteFile(filepath.Join(e.serviceLogs(unit.owner), unit.name+".log"), log); err != nil {
		e.Warn("the log of the service %q is lost: %v", unit.name, err)
	}
}

// ServiceLog copies the output of the latest start of an owner's service. With
// follow it goes on until the service or ctx ends.
func (e *Engine) ServiceLog(ctx context.Context, owner, name string, follow bool, w io.Writer) error {
	if err := service.CheckName(name); err != nil {
		return fault.Invalid("%w", err)
	}
	if err := e.Logs(ctx, plan.ServiceName(owner, name), client.ContainerLogsOptions{Follow: follow}, w, w); !errors.Is(err, fault.ErrNotFound) {
		return err
	}
	log, err := files.Read(filepath.Join(e.serviceLogs(owner), name+".log"), maxServiceLog)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Of(fault.ErrNotFound, "no service %q has run here; give the NAME of a [services.NAME], after the box has started", name)
	}
	w, _ = terminal.Guard(w, nil)
	for line := range bytes.Lines(log) {
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return err
}

// ServiceVolumes names the volumes with the data of an owner's services: those named, or all.
func (e *Engine) ServiceVolumes(ctx context.Context, owner string, names ...string) (volumes []string, err error) {
	prefix := plan.ServiceVolumePrefix(owner)
	all, err := e.VolumeNames(ctx, "the services' volumes", prefix)
	for _, volume := range all {
		rest, ours := strings.CutPrefix(volume, prefix)
		if name, _, _ := strings.Cut(rest, "."); ours && (len(names) == 0 || slices.Contains(names, name)) {
			volumes = append(volumes, volume)
		}
	}
	return volumes, err
}

// LacksServiceData reports whether a service that keeps data has no volume yet.
func (e *Engine) LacksServiceData(ctx context.Context, services plan.Services) (bool, error) {
	p := plan.Plan{Services: services}
	for name, s := range services.All {
		if !s.KeepsData() {
			continue
		}
		if _, err := e.Client.VolumeInspect(ctx, p.ServiceVolume(name), client.VolumeInspectOptions{}); errdefs.IsNotFound(err) {
			return true, nil
		} else if err != nil {
			return false, fault.Engine("look for the data of the service "+name, err)
		}
	}
	return false, nil
}

// RemoveServiceData removes an owner's [Engine.ServiceVolumes], and the logs.
func (e *Engine) RemoveServiceData(ctx context.Context, owner string, names ...string) error {
	e.ReapOrphans(ctx)
	volumes, err := e.ServiceVolumes(ctx, owner, names...)
	if err == nil {
		err = e.RemoveVolumes(ctx, owner, volumes)
	}
	if err != nil || len(names) > 0 {
		return err
	}
	return state.Remove(e.serviceLogs(owner))
}

// CheckServices measures the data of a running box's services, and names one that does not run.
func (e *Engine) CheckServices(ctx context.Context, box string, names []string) (diskBytes int64, problem error) {
	all, problem := e.serviceUnits(ctx, box)
	for _, name := range names {
		if problem == nil && !slices.ContainsFunc(all, func(u serviceUnit) bool { return u.name == name && u.running && !u.keeper }) {
			problem = fmt.Errorf("its service %q has ended; see 'boxbuild logs', then stop and start the sandbox", name)
		}
	}
	for _, unit := range all {
		// Only the box's image is sure to have du.
		if !unit.running || !unit.keeper && slices.ContainsFunc(all, func(u serviceUnit) bool { return u.keeper && u.name == unit.name }) {
			continue
		}
		data := contract.State
		if unit.keeper {
			data = plan.KeeperData
		}
		out, _ := e.Probe(ctx, Running{ID: unit.id, Name: unit.name}, []string{"/usr/bin/du", "--summarize", "--block-size=1", data})
		number, _, _ := strings.Cut(string(out.Stdout), "\t")
		if size, err := strconv.ParseUint(number, 10, 56); err == nil {
			diskBytes += int64(size)
		}
	}
	return diskBytes, problem
}
