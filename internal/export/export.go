// Package export renders a box's plan for another program to start: Kubernetes, or an editor.
//
// It has no list of isolation flags, and translates those that a run gets. A test in package
// runtime fails if one of them makes no difference to an export.
package export

import (
	"fmt"
	"maps"
	"slices"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// A Box is what an export renders.
type Box struct {
	Plan      *plan.Plan
	Payload   plan.Payload
	Isolation container.Isolation
}

// main returns the box's own container, with its payload.
func (b Box) main() plan.Container { return b.Plan.Box.With(b.Payload) }

// allMounts returns the isolation's mounts, and then the container's own.
func allMounts(host *api.HostConfig, c plan.Container) (all []mounts.Mount) {
	for _, m := range host.Mounts {
		all = append(all, mounts.Mount{Volume: m.Type == mount.TypeVolume, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return append(all, c.Mounts...)
}

// allTmpfs returns the options of the isolation's file systems in memory and of the container's own, by their paths.
func allTmpfs(host *api.HostConfig, c plan.Container) map[string]string {
	all := map[string]string{}
	maps.Copy(all, host.Tmpfs)
	maps.Copy(all, c.Tmpfs)
	return all
}

// Report is what the user should know of an export.
type Report struct {
	// Namer names the settings in Gaps.
	Namer fault.Namer
	// Gaps and Steps are explained by runtime.ExportReport.
	Gaps, Steps []string
}

// Gapf adds something that a run enforces or gives, and the export does not.
func (r *Report) Gapf(format string, args ...any) {
	gap := r.Namer.Sprintf(format, args...)
	// Every container of a box has the same ones.
	if !slices.Contains(r.Gaps, gap) {
		r.Gaps = append(r.Gaps, gap)
	}
}

func (r *Report) stepf(format string, args ...any) {
	r.Steps = append(r.Steps, fmt.Sprintf(format, args...))
}

func untranslated(target, setting string) error {
	return fmt.Errorf("the box has the setting %s, which this boxbuild cannot write for %s; nothing was exported, since the box would be weaker than a run", setting, target)
}
