// Package export renders a box's plan for another program to start: Kubernetes, or an editor.
//
// It knows no mount, service or limit: the plan lists each container whole. It has no list of
// isolation flags either, and translates those that a run gets. A test in package runtime fails if one of
// them makes no difference to an export.
package export

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
)

// A Box is what an export renders.
type Box struct {
	Plan      *plan.Plan
	Payload   plan.Payload
	Isolation container.Isolation
	// GatewayImage is looked for only once the plan shows that the box needs one.
	GatewayImage string
}

// gateway returns the gateway's container, if the box has one.
func (b Box) gateway() (plan.Part, bool) {
	gateway, has := b.Plan.Gateway()
	gateway.Image = b.GatewayImage
	return gateway, has
}

// A variable's value is never written if it is referenced.
type variable struct {
	name, value string
	referenced  bool
}

func variables(of plan.Part) (all []variable) {
	for _, pair := range of.Env {
		name, value, _ := strings.Cut(pair, "=")
		all = append(all, variable{name, value, slices.Contains(of.Referenced, name)})
	}
	return all
}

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

// lowPorts is the kernel's setting for [plan.Container.LowPorts].
const lowPorts = "net.ipv4.ip_unprivileged_port_start"

func untranslated(target, setting string) error {
	return fmt.Errorf("the box has the setting %s, which this boxbuild cannot write for %s; nothing was exported, since the box would be weaker than a run", setting, target)
}
