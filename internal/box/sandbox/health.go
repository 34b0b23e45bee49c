package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/wait"
)

// duTimeout is how long du may take before the engine is asked instead, since the box can suspend du.
const duTimeout = 30 * time.Second

// cpuWindow is the least time over which CPU use is measured: two periods of a CPU limit.
const cpuWindow = 200 * time.Millisecond

// Inspect returns a workspace's snapshot.
func (s *Sandboxes) Inspect(ctx context.Context, workspaceID string) (Snapshot, error) {
	return s.inspect(ctx, workspaceID, func() {})
}

// inspect calls diskMeasured when the costly part of a health check is over.
func (s *Sandboxes) inspect(ctx context.Context, workspaceID string, diskMeasured func()) (Snapshot, error) {
	box, err := s.current(ctx, workspaceID)
	now := Snapshot{Sandbox: box}
	if err == nil && box != nil && box.Running {
		now, err = s.recordHealth(ctx, box, s.measure(ctx, box, diskMeasured))
	}
	if err != nil || now.Sandbox == nil {
		return Snapshot{}, err
	} else if now.Sandbox.Running && now.Health != nil {
		return now, nil
	}
	state, err := s.log.State(ctx)
	last := cmp.Or(now.Health, state[workspaceID].Health, &Health{})
	now.Health = &Health{CheckedAt: time.Now().UTC(), Problem: "it is not running", DiskBytes: last.DiskBytes}
	if now.Sandbox.Running {
		now.Health.Problem = "it was being started, stopped or destroyed during the check"
	}
	return now, err
}

// sameRun reports whether now is box, running since the same start.
func sameRun(box, now *Sandbox) bool {
	return now != nil && now.ID == box.ID && now.Running && now.StartedAt.Equal(*box.StartedAt)
}

// recordHealth records a measurement of box, and enforces the disk limit. Measuring
// takes no lock, so that a stop need not wait for it. If the sandbox has ended or is
// ending, the figures are meaningless, and are dropped.
func (s *Sandboxes) recordHealth(ctx context.Context, box *Sandbox, health Health) (Snapshot, error) {
	if err := context.Cause(ctx); err != nil {
		return Snapshot{}, err
	}
	over := health.DiskBytes > box.Limits.Disk
	unlock, err := s.lockIfIdle(ctx, box.WorkspaceID)
	if errors.Is(err, errSandboxBusy) && over {
		unlock, err = s.lock(ctx, box.WorkspaceID, true)
	}
	if errors.Is(err, errSandboxBusy) {
		now, err := s.recorded(ctx, box.WorkspaceID)
		return Snapshot{Sandbox: now}, err
	} else if err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	now, err := s.reconcile(ctx, box.WorkspaceID)
	if err = s.warnIfDiskFull(err); err != nil || !sameRun(box, now) {
		return Snapshot{Sandbox: now}, err
	}
	now, err = s.record(ctx, now, Event{Type: EventHealthUpdated, Health: &health})
	if over {
		// There is no grace period, during which it would keep writing.
		if now, err = s.stop(ctx, box, intent{Event: EventError, Reason: health.Problem}, 0); err == nil {
			s.engine.Warn("sandbox %q was stopped: %s", box.WorkspaceID, health.Problem)
		}
	}
	return Snapshot{now, &health}, s.warnIfDiskFull(err)
}

func (s *Sandboxes) measure(ctx context.Context, box *Sandbox, diskMeasured func()) Health {
	var h Health
	// One after the other, or the CPU figure would include du.
	diskErr := cmp.Or(s.measureDisk(ctx, box, &h), s.checkGate(ctx, box), s.measureServices(ctx, box, &h))
	diskMeasured()
	statsErr := s.measureLoad(ctx, box, &h)
	switch {
	case h.DiskBytes > box.Limits.Disk:
		h.Problem = s.engine.Namer.Sprintf("over its disk limit: its volumes hold %s of %s; start it and delete files, or create it with a larger %s",
			units.BytesSize(float64(h.DiskBytes)), units.BytesSize(float64(box.Limits.Disk)), fault.Field("CreateOptions.Disk"))
	case diskErr != nil:
		h.Problem = s.engine.Namer.Error(diskErr)
	// An engine that cannot limit memory has no cgroup to read either.
	case statsErr != nil && box.Limits.Memory != 0:
		h.Problem = s.engine.Namer.Error(statsErr)
	}
	h.CheckedAt, h.Healthy = time.Now().UTC(), h.Problem == ""
	return h
}

// measureDisk asks du in the box, which is quick. Where du cannot read everything, as
// in a folder of mode 000, it asks the engine, which measures every volume that
// it has and so may be slow.
func (s *Sandboxes) measureDisk(ctx context.Context, box *Sandbox, h *Health) error {
	du := []string{"/usr/bin/du", "--summarize", "--total", "--block-size=1"}
	for _, folder := range box.folders() {
		du = append(du, "--exclude="+folder.Target)
	}
	// Private folders take the first slots. The image's many others would count too.
	for slot := range box.Volumes {
		du = append(du, fmt.Sprint(contract.PrivateSlots, "/", slot))
	}
	quick, cancel := context.WithTimeout(ctx, duTimeout)
	defer cancel()
	out, probeErr := s.engine.Probe(quick, box.running(), append(du, contract.Workspace, contract.State, contract.Scratch))
	var complete bool
	h.OOMKills = out.OOMKills
	if h.DiskBytes, complete = parseDu(string(out.Stdout), string(out.Stderr)); complete && probeErr == nil {
		return nil
	}

	if found, err := s.container(ctx, box.ContainerID); err != nil {
		return err
	} else if found == nil {
		return errors.New(containerGone)
	} else if found.State.Status != api.StateRunning {
		return fmt.Errorf("its container is %s", found.State.Status)
	}
	usage, err := s.engine.Client.DiskUsage(ctx, client.DiskUsageOptions{Volumes: true, Verbose: true})
	if err != nil {
		return fault.Engine("measure its disk use", err)
	}
	var total int64
	for _, v := range usage.Volumes.Items {
		if slices.Contains(box.Volumes, v.Name) && v.UsageData != nil {
			total += max(0, v.UsageData.Size)
		}
	}
	h.DiskBytes = max(h.DiskBytes, total)
	return nil
}

// parseDu reads du's total. It is complete if all that du missed was files that
// were deleted while it ran.
func parseDu(stdout, stderr string) (total int64, complete bool) {
	for line := range strings.Lines(stdout) {
		if number, ok := strings.CutSuffix(line, "\ttotal\n"); ok {
			n, err := strconv.ParseUint(number, 10, 63)
			complete = err == nil
			if complete {
				total = int64(n)
			}
		}
	}
	for line := range strings.Lines(stderr) {
		complete = complete && strings.HasSuffix(line, ": No such file or directory\n")
	}
	return total, complete
}

// measureLoad takes its own two samples, since the engine would leave a second between them.
func (s *Sandboxes) measureLoad(ctx context.Context, box *Sandbox, h *Health) error {
	before, err := s.sample(ctx, box)
	if err != nil {
		return err
	} else if !wait.For(ctx, cpuWindow) {
		return context.Cause(ctx)
	}
	after, err := s.sample(ctx, box)
	if err != nil {
		return err
	}
	h.MemoryBytes, h.CPUPercent, h.Pids = memoryInUse(after.MemoryStats), cpuPercent(before, after), int64(after.PidsStats.Current)
	return nil
}

func (s *Sandboxes) sample(ctx context.Context, box *Sandbox) (stats api.StatsResponse, err error) {
	answer, err := s.engine.Client.ContainerStats(ctx, box.ContainerID, client.ContainerStatsOptions{})
	if err == nil {
		defer func() { _ = answer.Body.Close() }()
		var body []byte
		if body, err = files.ReadAll(answer.Body, units.MiB); err == nil {
			err = json.Unmarshal(body, &stats)
		}
	}
	return stats, fault.Engine("measure its memory and CPU use", err)
}

// memoryInUse leaves out the file cache that the kernel would reclaim first.
func memoryInUse(m api.MemoryStats) int64 {
	for _, cache := range []string{"total_inactive_file", "inactive_file"} { // cgroup v1, v2
		if size, ok := m.Stats[cache]; ok && size < m.Usage {
			return int64(m.Usage - size)
		}
	}
	return int64(m.Usage)
}

// cpuPercent is the box's CPU time between two samples, scaled so that one busy core is 100.
func cpuPercent(before, after api.StatsResponse) float64 {
	from, to, elapsed := before.CPUStats.CPUUsage.TotalUsage, after.CPUStats.CPUUsage.TotalUsage, after.Read.Sub(before.Read)
	if to <= from || elapsed <= 0 {
		return 0
	}
	return math.Round(float64(to-from)/float64(elapsed)*100*100) / 100
}
