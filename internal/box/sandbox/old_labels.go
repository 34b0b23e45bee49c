package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
)

// Sandboxes from releases that stored no plan have their description in these labels. It is
// read into a plan, so that nothing else needs to know how old a sandbox is.
const (
	// oldGuardLabel lists the git guard's mounts. A sandbox with WritableGit has oldWritableGitLabel in its place.
	oldGuardLabel       = "boxbuild.sandbox.guard"
	oldWritableGitLabel = "boxbuild.sandbox.writable-git"
	// oldHiddenLabel lists the hidden files, by their paths in the box.
	oldHiddenLabel = "boxbuild.sandbox.hidden"
	// oldMountsLabel lists the mounted folders, where there are more than the repositories.
	oldMountsLabel   = "boxbuild.sandbox.mounts"
	oldNetworkLabel  = "boxbuild.network"
	oldServicesLabel = "boxbuild.services"
)

// oldReleasesRefuse are labels that make those releases refuse to start a new sandbox, which they would start with no guard.
var oldReleasesRefuse = map[string]string{oldServicesLabel: `{"v":3}`, oldGuardLabel: "see " + plan.Label}

// oldNetwork is versions 1 and 2 of oldNetworkLabel.
type oldNetwork struct {
	Mode            string
	Allow, Indexes  []string
	Ports           []gateway.Port
	SSHAgent        bool
	Key             bool
	Provider        string
	ProviderName    string
	ProviderHeader  string
	ProviderRelayed bool
	MaxTokens       int64
}

// oldServices is versions 1 and 2 of oldServicesLabel.
type oldServices struct {
	Owner, Image, Runtime string
	Limits                plan.Limits
	Services              map[string]plan.Service
}

func (s *Sandboxes) planFromOldLabels(ctx context.Context, box *Sandbox, found *api.InspectResponse) (*plan.Plan, error) {
	labels := found.Config.Labels
	p := &plan.Plan{Kind: plan.Sandbox, Name: box.ContainerName, ImageID: found.Image, Command: helper.LegacyCommand(found.Config.Cmd), Helper: helper.Legacy()}
	p.Box.Image = box.Image
	if row, err := agent.FromLabels(labels); err == nil {
		p.Agent = row.Name
	}
	var network oldNetwork
	var services oldServices
	w := &p.Workspace
	w.Folders, w.WritableGit = box.folders(), labels[oldGuardLabel] == ""
	for name, into := range map[string]any{
		oldGuardLabel: &w.Git, oldWritableGitLabel: &w.Git, oldHiddenLabel: &w.Hidden, oldMountsLabel: &w.Folders,
		oldNetworkLabel: &network, oldServicesLabel: &services,
	} {
		if labels[name] == "" {
			continue
		}
		if err := json.Unmarshal([]byte(labels[name]), into); err != nil {
			return nil, fmt.Errorf("read the label %s on container %s: %w", name, box.ContainerName, err)
		}
	}
	addOldMounts(p, found.Mounts)
	p.Network = network.plan(cmp.Or(found.HostConfig, &api.HostConfig{}).ExtraHosts)
	if len(services.Services) == 0 {
		return p, nil
	}
	facts, err := s.engine.Facts(ctx, services.Runtime)
	p.Services = plan.Services{Owner: services.Owner, Image: services.Image, All: services.Services}
	p.Gate.Services = true
	p.Box.Confinement, _ = plan.Confine(services.Limits, services.Runtime, facts)
	return p, err
}

// plan takes the lines of the container's /etc/hosts, which has the names for plain TCP.
func (old oldNetwork) plan(hosts []string) plan.Network {
	allowlist := old.Mode == plan.Allowlist
	var indexes []gateway.Source
	for _, address := range old.Indexes {
		indexes = append(indexes, gateway.Source{Kind: gateway.SourcePython, URL: address})
	}
	return plan.Network{
		Mode:     cmp.Or(old.Mode, plan.Open),
		Routes:   gateway.Routes{Proxy: allowlist, Allow: old.Allow, Sources: indexes, Hosts: hosts, Legacy: true, Ports: old.Ports, MaxTokens: old.MaxTokens},
		SSHAgent: old.SSHAgent, HasKey: old.Key, RelaysProvider: allowlist || old.ProviderRelayed,
		Provider: plan.Provider{Name: old.ProviderName, URL: old.Provider, Header: old.ProviderHeader},
	}
}

// addOldMounts takes from the engine what no label has.
func addOldMounts(p *plan.Plan, all []api.MountPoint) {
	w := &p.Workspace
	for _, point := range all {
		m := mounts.Mount{Source: point.Source, Target: point.Destination, ReadOnly: !point.RW}
		if point.Type == mount.TypeVolume {
			m.Volume, m.Source = true, point.Name
			w.Private = append(w.Private, m.Target)
		} else if slices.Contains(w.Hidden, m.Target) {
			source, err := os.Stat(m.Source)
			m.Dir = err == nil && source.IsDir()
			w.Covers = append(w.Covers, m)
		}
		p.Box.Mounts = append(p.Box.Mounts, m)
	}
	w.Hide.Unseen = w.Folders.AllOnHost(w.Private)
}
