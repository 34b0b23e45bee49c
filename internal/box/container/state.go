package container

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/owner"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
)

// stateLabel marks a state volume. Its value is the owner's name, which starts with the workspace's path.
const stateLabel = "boxbuild.state"

// OwnerOf returns the name under which the project that is in a workspace now has its state.
func (e *Engine) OwnerOf(workspace string) (string, error) {
	return owner.Of(e.State, files.RealPath(workspace))
}

// ClaimState is OwnerOf for a project that is about to keep something.
func (e *Engine) ClaimState(workspace string) (string, error) {
	name, err := owner.Claim(e.State, workspace, e.warn)
	return name, state.Unwritable(err)
}

func (e *Engine) keepState(workspace string) {
	if err := owner.Keep(e.State, workspace); err != nil {
		e.Warn("%v", state.Unwritable(err))
	}
}

// StateVolumes names the volumes in which runs have kept a workspace's history and
// caches, those of earlier projects at its path included.
func (e *Engine) StateVolumes(ctx context.Context, workspace string) ([]string, error) {
	workspace = files.RealPath(workspace)
	all, err := e.StateVolumesByPath(ctx, []string{workspace})
	return all[workspace], err
}

// StateVolumesByPath returns the [Engine.StateVolumes] of every workspace on the engine. Podman
// puts no labels on a volume that it makes for a mount, so those are found only for the paths known.
func (e *Engine) StateVolumesByPath(ctx context.Context, known []string) (map[string][]string, error) {
	list, err := e.Client.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", plan.StatePrefix)})
	if err != nil {
		return nil, fault.Engine("list the state volumes", err)
	}
	var owners []string
	for _, path := range known {
		// The labels do without a record that is damaged.
		names, _ := owner.All(e.State, path)
		owners = append(owners, names...)
	}
	all := map[string][]string{}
	for _, v := range list.Items {
		label, labelled := v.Labels[stateLabel]
		if !labelled && e.Client.Podman() {
			if i := slices.IndexFunc(owners, func(name string) bool { return strings.HasPrefix(v.Name, plan.OwnerPrefix(name)) }); i >= 0 {
				label = owners[i]
			}
		}
		path, _, _ := strings.Cut(label, owner.Separator)
		if strings.HasPrefix(v.Name, plan.OwnerPrefix(label)) {
			all[path] = append(all[path], v.Name)
		}
	}
	for _, names := range all {
		slices.Sort(names)
	}
	return all, nil
}

// RemoveState removes a workspace's [Engine.StateVolumes].
func (e *Engine) RemoveState(ctx context.Context, workspace string) error {
	e.ReapOrphans(ctx)
	names, err := e.StateVolumes(ctx, workspace)
	if err != nil {
		return err
	}
	if err := e.RemoveVolumes(ctx, workspace, names); err != nil {
		return err
	}
	workspace = files.RealPath(workspace)
	owners, err := owner.All(e.State, workspace)
	for _, name := range owners {
		err = errors.Join(err, state.Remove(e.serviceLogs(name)))
	}
	if err == nil {
		err = owner.Forget(e.State, workspace)
	}
	return state.Unwritable(err)
}

// VolumeNames lists, in order, the volumes whose names contain one of parts. what describes them in an error.
func (e *Engine) VolumeNames(ctx context.Context, what string, parts ...string) (names []string, err error) {
	list, err := e.Client.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("name", parts...)})
	for _, v := range list.Items {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return names, fault.Engine("list "+what, err)
}

// CreateVolume makes a volume. With nil labels, it is part of an owner's state.
func (e *Engine) CreateVolume(ctx context.Context, name, owner string, labels map[string]string) error {
	if labels == nil {
		labels = map[string]string{stateLabel: owner}
	}
	_, err := e.Client.VolumeCreate(ctx, client.VolumeCreateOptions{Name: name, Labels: labels})
	return fault.Engine("create the volume "+name, err)
}

// RemoveVolumes removes those of a workspace's volumes that exist.
func (e *Engine) RemoveVolumes(ctx context.Context, workspace string, names []string) error {
	return e.removeUnlessInUse(ctx, names, "a box is still running on "+workspace+"; end it first")
}

// removeUnlessInUse removes the volumes that exist. inUse explains one that a container has.
func (e *Engine) removeUnlessInUse(ctx context.Context, names []string, inUse string) error {
	for _, name := range names {
		err := e.RemoveVolume(ctx, name)
		if errdefs.IsConflict(err) {
			return fault.Of(fault.ErrConflict, "%s (%w)", inUse, err)
		}
		if err != nil {
			return fault.Engine("remove the volume "+name, err)
		}
	}
	return nil
}

// PrivateVolumes names the [Engine.StateVolumes] of one private folder of the workspace.
func (e *Engine) PrivateVolumes(ctx context.Context, workspace, name string) ([]string, error) {
	owner, err := e.OwnerOf(workspace)
	if err != nil {
		return nil, err
	}
	volumes, err := e.StateVolumes(ctx, workspace)
	suffix := plan.PrivateSuffix(path.Join(contract.Workspace, name))
	return slices.DeleteFunc(volumes, func(volume string) bool {
		return !strings.HasPrefix(volume, plan.OwnerPrefix(owner)) || !strings.HasSuffix(volume, suffix)
	}), err
}

// RemovePrivate removes a folder's [Engine.PrivateVolumes].
func (e *Engine) RemovePrivate(ctx context.Context, workspace, name string) error {
	e.ReapOrphans(ctx)
	volumes, err := e.PrivateVolumes(ctx, workspace, name)
	if err != nil {
		return err
	}
	return e.RemoveVolumes(ctx, workspace, volumes)
}
