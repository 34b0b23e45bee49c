package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/eventlog"
)

// duTimeout is when the engine is asked instead, since the box can stop a du.
const duTimeout = 30 * time.Second

// Inspect returns a workspace's snapshot. If its sandbox is running, that takes
// a health check, which lasts a second or two and stops a sandbox that is over
// its disk limit. A workspace with no sandbox is no error.
func (s *Sandboxes) Inspect(ctx context.Context, workspaceID string) (Snapshot, error) {
	box, err := s.current(ctx, workspaceID)
	if err != nil || box == nil {
		return Snapshot{}, err
	}
	if box.Running {
		if err := s.check(ctx, box); err != nil {
			return Snapshot{}, err
		}
	}
	state, err := s.log.State(ctx)
	snapshot := state[workspaceID]
	if box = snapshot.Sandbox; box != nil && (!box.Running || snapshot.Health == nil) {
		idle := Health{CheckedAt: time.Now().UTC(), Problem: "it is not running"}
		if box.Running {
			idle.Problem = "it started during the check"
		}
		if snapshot.Health != nil {
			idle.DiskBytes = snapshot.Health.DiskBytes
		}
		snapshot.Health = &idle
	}
	return snapshot, err
}

// sameRun reports whether now is box, running since the same start.
func sameRun(box, now *Sandbox) bool {
	return now != nil && now.ID == box.ID && now.Running && now.StartedAt.Equal(*box.StartedAt)
}

// check measures a running sandbox, records the result, and enforces the disk
// limit. It measures without the lock, so that a stop need not wait for it.
func (s *Sandboxes) check(ctx context.Context, box *Sandbox) error {
	health := s.measure(ctx, box)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if !health.Healthy {
		// It may have ended meanwhile, which is then the thing to record.
		if _, err := s.current(ctx, box.WorkspaceID); err != nil {
			return err
		}
	}
	if _, err := s.log.Update(ctx, func(state ledger) ([]eventlog.Entry, error) {
		if !sameRun(box, state.get(box.WorkspaceID)) {
			return nil, nil
		}
		return entriesOf(box, Event{Type: EventHealthUpdated, Health: &health})
	}); err != nil && health.DiskBytes <= box.Limits.Disk {
		return err
	}
	if health.DiskBytes <= box.Limits.Disk {
		return nil
	}

	unlock, err := s.lock(ctx, box.WorkspaceID, true)
	if err != nil {
		return err
	}
	defer unlock()
	now, err := s.settle(ctx, box.WorkspaceID)
	if err != nil || !sameRun(box, now) {
		return err
	}
	// No grace, in which it would go on writing.
	if _, err := s.stop(ctx, now, intent{Event: EventError, Reason: health.Problem}, 0); err != nil {
		return err
	}
	s.engine.warn("sandbox %q was stopped: %s", box.WorkspaceID, health.Problem)
	return nil
}

func (s *Sandboxes) measure(ctx context.Context, box *Sandbox) Health {
	var h Health
	// One after the other, or the CPU figure would show the measuring.
	diskErr := s.measureDisk(ctx, box, &h)
	statsErr := s.measureLoad(ctx, box, &h)
	switch {
	case h.DiskBytes > box.Limits.Disk:
		h.Problem = fmt.Sprintf("over its disk limit: its volumes hold %s of %s; start it and delete files, or create it with a larger --disk",
			units.BytesSize(float64(h.DiskBytes)), units.BytesSize(float64(box.Limits.Disk)))
	case diskErr != nil:
		h.Problem = diskErr.Error()
	// An engine that cannot limit memory has no cgroup to read either.
	case statsErr != nil && box.Limits.Memory != 0:
		h.Problem = statsErr.Error()
	}
	h.CheckedAt, h.Healthy = time.Now().UTC(), h.Problem == ""
	return h
}

// measureDisk asks du in the box, which is quick. Where du cannot see it all, as
// in a folder of mode 000, it asks the engine, which measures every volume that
// it has and so may be slow.
func (s *Sandboxes) measureDisk(ctx context.Context, box *Sandbox, h *Health) error {
	du := []string{"/usr/bin/du", "--summarize", "--total", "--block-size=1"}
	for _, repo := range box.Repos {
		du = append(du, "--exclude="+path.Join(workspacePath, repo.Name))
	}
	quick, cancel := context.WithTimeout(ctx, duTimeout)
	defer cancel()
	out, probeErr := s.probe(quick, box, append(du, workspacePath, statePath, scratchPath))
	var complete bool
	h.OOMKills = out.oomKills
	if h.DiskBytes, complete = parseDu(out.stdout, out.stderr); complete && probeErr == nil {
		return nil
	}

	if found, err := s.container(ctx, box.ContainerID); err != nil {
		return err
	} else if found == nil {
		return errors.New(containerGone)
	} else if found.State.Status != container.StateRunning {
		return fmt.Errorf("its container is %s", found.State.Status)
	}
	usage, err := s.engine.client.DiskUsage(ctx, client.DiskUsageOptions{Volumes: true, Verbose: true})
	if err != nil {
		return engineError("measure its disk use", err)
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
			if complete = err == nil; complete {
				total = int64(n)
			}
		}
	}
	for line := range strings.Lines(stderr) {
		complete = complete && strings.HasSuffix(line, ": No such file or directory\n")
	}
	return total, complete
}

func (s *Sandboxes) measureLoad(ctx context.Context, box *Sandbox, h *Health) error {
	sample, err := s.engine.client.ContainerStats(ctx, box.ContainerID, client.ContainerStatsOptions{IncludePreviousSample: true})
	var stats container.StatsResponse
	if err == nil {
		defer func() { _ = sample.Body.Close() }()
		err = json.NewDecoder(io.LimitReader(sample.Body, units.MiB)).Decode(&stats)
	}
	if err != nil {
		return engineError("measure its memory and CPU use", err)
	}
	h.MemoryBytes, h.CPUPercent, h.Pids = memoryInUse(stats.MemoryStats), cpuPercent(stats.PreCPUStats, stats.CPUStats), int64(stats.PidsStats.Current)
	return nil
}

// memoryInUse leaves out the file cache that the kernel would give up first.
func memoryInUse(m container.MemoryStats) int64 {
	for _, cache := range []string{"total_inactive_file", "inactive_file"} { // cgroup v1, v2
		if size, ok := m.Stats[cache]; ok && size < m.Usage {
			return int64(m.Usage - size)
		}
	}
	return int64(m.Usage)
}

// cpuPercent is the box's share of the machine's time between two samples,
// scaled so that one busy core is 100.
func cpuPercent(before, after container.CPUStats) float64 {
	if after.CPUUsage.TotalUsage <= before.CPUUsage.TotalUsage || after.SystemUsage <= before.SystemUsage {
		return 0
	}
	cores := int(after.OnlineCPUs)
	if cores == 0 {
		cores = len(after.CPUUsage.PercpuUsage)
	}
	share := float64(after.CPUUsage.TotalUsage-before.CPUUsage.TotalUsage) / float64(after.SystemUsage-before.SystemUsage)
	return math.Round(share*float64(cores)*100*100) / 100
}
