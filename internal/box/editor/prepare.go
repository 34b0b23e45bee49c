package editor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/detached"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/standalone"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

const (
	// firstWait is how long a keeper waits for its box, and rebuildWait how long if one runs already.
	firstWait   = 5 * time.Minute
	rebuildWait = time.Minute
)

// A Box is what an editor is to start.
type Box struct {
	// Project is the name of the Compose project.
	Project string
	// Workspace is the folder that the editor opens.
	Workspace string
	// File is the one that Write writes.
	File string
	// Settings changes with all that restricts the box, but for Allow, which may grow while it runs.
	Settings string
	Allow    []string
	Draft    *container.Draft
	// Proxies are by the names in [standalone.ProxyKeys].
	Proxies map[string]string
	// Write writes the Compose file. Each container gets the labels.
	Write func(p *plan.Plan, payload plan.Payload, labels map[string]string) error
}

func (b Box) start(e *container.Engine, id string) start {
	return start{State: e.State, Project: b.Project, ID: id, File: files.RealFolder(b.File)}
}

func (b Box) labels(s start) map[string]string {
	return map[string]string{labelProject: b.Project, labelStart: s.ID, labelSettings: b.Settings, labelAllow: b.allowLabel()}
}

// Describe writes a Compose file that an editor can read, and that nothing can start.
func Describe(e *container.Engine, b Box) error {
	s := b.start(e, "none")
	p, payload, err := b.Draft.Plan(container.Setup{Ticket: s.ticket()})
	if err != nil {
		return err
	}
	return b.Write(p, payload, b.labels(s))
}

// Prepare writes the Compose file for one start, and leaves a keeper waiting for that.
func Prepare(ctx context.Context, e *container.Engine, b Box) error {
	if err := b.checkName(ctx, e); err != nil {
		return err
	}
	s := b.start(e, state.EditorPrefix+strings.ToLower(rand.Text()[:12]))
	unlock, err := state.Lock{Path: s.projectDir() + ".lock"}.Wait(ctx)
	if err != nil {
		return state.Unwritable(err)
	}
	defer unlock()
	running, err := b.makeWay(ctx, e)
	if err != nil {
		return err
	}
	lease, err := e.State.TryLease(s.ID)
	if err != nil {
		return err
	}
	defer lease.Release()
	j, err := b.begin(ctx, e, s)
	if err == nil {
		j.Wait = firstWait
		if running {
			j.Wait = rebuildWait
		}
		err = j.launch(lease)
	}
	if err != nil {
		s.abandon()
	}
	return err
}

// begin guards the folders, and plans the box.
func (b Box) begin(ctx context.Context, e *container.Engine, s start) (*job, error) {
	// First, since the next start finds by this folder what a killed process has left.
	if err := state.WriteFile(s.ticket(), nil); err != nil {
		return nil, err
	}
	guard, err := e.GuardDetached(b.Draft, s.ID)
	if err != nil {
		return nil, err
	}
	setup := container.NewSetup("", guard)
	setup.Ticket = s.ticket()
	p, payload, err := detached.Plan(ctx, e, b.Draft, setup)
	if err != nil {
		return nil, err
	}
	for _, warning := range payload.Warnings {
		e.Warn("%s", warning)
	}
	e.History().TrimIfDue()
	// This may start a container, for which a keeper lacks the isolation flags.
	e.RecordPackages(ctx, p.ImageID, p.Box.Confinement.Runtime)
	j := &job{
		Start: s, Engine: e.Client.Host(), Plan: p, Keys: standalone.Keys(payload.Credentials, b.Proxies),
		Folders: detached.NewFolders(detached.Guard(e.State, s.ID, b.Draft.Main, p.Workspace), p.Workspace, time.Time{}),
	}
	for _, pair := range payload.Env {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(p.Export.Referenced, name) {
			j.Variables = append(j.Variables, pair)
		}
	}
	return j, b.Write(p, payload, b.labels(s))
}

// abandon is for a start whose box never ran, so that no change in the folders is its own.
func (s start) abandon() {
	_, _ = gitguard.End(s.State, s.ID)
	_ = errors.Join(trust.BoxEnded(s.ID), state.Remove(s.dir()))
}

// launch returns once the keeper waits for its box.
func (j *job) launch(lease *state.Lease) error {
	failed := func(cause error) error { return fmt.Errorf("cannot start the %s process: %w", keeperName, cause) }
	cmd, err := detached.Command(keeperName, j.Start.Project)
	if err != nil {
		return failed(err)
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err = cmp.Or(inErr, outErr); err == nil {
		err = lease.PassTo(cmd)
	}
	if err != nil {
		return failed(err)
	}
	// If this fails, the keeper has ended, and says why.
	_ = errors.Join(json.NewEncoder(in).Encode(j), in.Close())
	answer, _ := io.ReadAll(io.LimitReader(out, 64*units.KiB))
	go func() { _ = cmd.Wait() }()
	if string(answer) != waiting {
		return failed(errors.New(cmp.Or(string(answer), "it has ended")))
	}
	return nil
}

// makeWay reports whether the project has a box that runs under its keeper. If not, it removes what the
// last one has left but for the volumes, since an editor would start those containers as they are.
func (b Box) makeWay(ctx context.Context, e *container.Engine) (running bool, err error) {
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
		e.EndRecording(ctx, id, container.Ending{Error: "its keeper was killed"})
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
