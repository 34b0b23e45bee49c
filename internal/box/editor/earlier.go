package editor

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// clearEarlier reports whether the project has a box that runs under its keeper. If not, it removes what the
// last one has left but for the volumes, since an editor would start those containers as they are.
func (b Box) clearEarlier(ctx context.Context, e *container.Engine) (running bool, err error) {
	// An editor may give the project another name, and an export from before the keeper has only Compose's labels.
	ours, err := containers(ctx, e, labelProject+"="+b.Project)
	byName, nameErr := containers(ctx, e, composeProject+"="+b.Project)
	if err := cmp.Or(err, nameErr); err != nil {
		return false, err
	}
	all := append(ours, slices.DeleteFunc(byName, func(c api.Summary) bool { return c.Labels[labelProject] == b.Project })...)
	for _, c := range all {
		id := c.Labels[labelStart]
		if c.Labels[composeService] != plan.BoxPart || !isRunning(c) || id != "" && !e.State.Alive(id) {
			continue
		}
		further, fits := b.fits(c)
		if !fits {
			return true, fault.Of(fault.ErrConflict, "the editor's box runs with other settings, or from another boxbuild; stop it with '%s stop %s', and open it again, which keeps its volumes",
				engineCommand(e), nameOf(c))
		}
		if len(further) > 0 {
			if _, err := b.start(e, id).allowed().Add(ctx, further); err != nil {
				return true, err
			}
		}
		return true, cmp.Or(b.endStarts(ctx, e, id), startGateway(ctx, e, all))
	}
	for _, c := range all {
		if c.Labels[composeService] == plan.BoxPart {
			// If it runs, it is unguarded. The others are stopped gently.
			_, _ = e.Client.ContainerKill(ctx, c.ID, client.ContainerKillOptions{})
		}
	}
	if err := b.endStarts(ctx, e, ""); err != nil {
		return false, err
	}
	stop(ctx, e, all)
	// An export from before the keeper could not tell when its box ran, and counted it as running for good.
	if err := trust.BoxEnded("editor-" + text.ShortHash(strings.Join(b.Draft.Files.Folders.Writable().Sources(), "\x00"))); err != nil {
		return false, err
	}
	return false, remove(ctx, e, b.Project, all)
}

func engineCommand(e *container.Engine) string {
	if e.Client.Podman() {
		return "podman"
	}
	return "docker"
}

// startGateway is for a box whose gateway was stopped, or did not start. An editor only attaches to such a box.
func startGateway(ctx context.Context, e *container.Engine, all []api.Summary) error {
	for _, c := range all {
		if c.Labels[composeService] == plan.GatewayPart && !isRunning(c) {
			return e.Start(ctx, c.ID)
		}
	}
	return nil
}

// endStarts ends each of the project's starts but one, and shows what their keepers had to say.
func (b Box) endStarts(ctx context.Context, e *container.Engine, but string) error {
	ids, err := state.List(b.start(e, but).projectDir(), "")
	if err != nil {
		return err
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == but }) {
		s := b.start(e, id)
		// A keeper leaves when this is gone.
		_ = os.Remove(s.ticket())
		patience, cancel := context.WithTimeout(ctx, 2*container.CleanupTimeout)
		e.State.AwaitEnd(patience, id)
		cancel()
		if e.State.Alive(id) {
			return cmp.Or(context.Cause(ctx), fault.Of(fault.ErrConflict, "the last %s process of this box has not ended; resume or end it", keeperName))
		}
		if notes, _ := files.Read(s.notes(), units.MiB); len(notes) > 0 {
			e.Warn("when the editor's box last ran: %s", strings.TrimSpace(string(notes)))
		}
		// These are left only by a keeper that was killed.
		e.EndRecording(ctx, id, container.Ending{Error: container.KeeperKilled})
		s.endGuard(e)
		if err := state.Remove(s.dir()); err != nil {
			return err
		}
	}
	return nil
}

// remove takes the networks too, whose options Compose would not change.
func remove(ctx context.Context, e *container.Engine, project string, all []api.Summary) error {
	// Podman removes no container whose network another has joined.
	for _, boxes := range []bool{false, true} {
		for _, c := range all {
			if (c.Labels[composeService] == plan.BoxPart) != boxes {
				continue
			} else if err := e.Remove(ctx, c.ID); err != nil {
				return err
			}
		}
	}
	return removeNetworks(ctx, e, project)
}

func removeNetworks(ctx context.Context, e *container.Engine, project string) error {
	networks, err := e.Client.Networks(ctx)
	if err != nil {
		return fault.Engine("list the networks", err)
	}
	for _, n := range networks {
		// The label has the name that the editor gave the project.
		if n.Labels[composeProject] != project && n.Name != project+"_"+plan.Inside && n.Name != project+"_"+plan.Outside {
			continue
		} else if _, err := e.Client.NetworkRemove(ctx, n.ID, client.NetworkRemoveOptions{}); err != nil && !errdefs.IsNotFound(err) {
			return fault.Engine("remove the network "+n.Name+" of the editor's last box", err)
		}
	}
	return nil
}
