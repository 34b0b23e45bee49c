// Package sandbox manages boxes that outlive their commands: their records, lifecycle and
// health. Package runtime has the public API and its documentation.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/eventlog"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/work"
	"boxbuild/internal/fault"
	"boxbuild/internal/files"
	"boxbuild/internal/state"
	"boxbuild/internal/text"
)

// The labels of a sandbox's container and volumes.
const (
	labelSandboxID        = "boxbuild.sandbox.id"
	labelSandboxWorkspace = "boxbuild.sandbox.workspace"
	// labelSandboxStore distinguishes the sandboxes of users who share an engine.
	labelSandboxStore = "boxbuild.sandbox.store"
	// labelSandboxRecord holds the first record, for adopt.
	labelSandboxRecord = "boxbuild.sandbox.record"
	// labelSandboxOrigin holds its [Origin].
	labelSandboxOrigin = "boxbuild.sandbox.origin"
)

// Sandboxes manages the sandboxes of one state folder.
type Sandboxes struct {
	engine *container.Engine
	clones *work.Clones
	dir    string
	log    *eventlog.Log[snapshots]
	// settings are the fields that a gateway's messages may name.
	settings []string
	// lastWarning is by workspace id, for warnIfDiskFull.
	lastWarning sync.Map
}

// New returns the sandboxes that are recorded in the engine's state folder. Their keepers
// name these settings as the engine's Namer does.
func New(e *container.Engine, settings ...string) *Sandboxes {
	dir := state.Store(files.RealPath(e.State.Dir())).Path(state.Sandboxes)
	return &Sandboxes{engine: e, clones: work.New(e), dir: dir, log: newSandboxLog(filepath.Join(dir, "log")), settings: settings}
}

func checkWorkspaceID(id string) error {
	if !container.PlainName().MatchString(id) {
		return fault.Invalid("%.140q cannot be a workspace's id: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", id)
	}
	return nil
}

// containerName is the same for every sandbox of a workspace, so that the
// engine itself refuses a second one.
func (s *Sandboxes) containerName(workspaceID string) string {
	return fmt.Sprintf("boxbuild-%.12s-%s", workspaceID, text.ShortHash(s.dir+"\x00"+workspaceID))
}

// planOf returns the plan of a sandbox's container.
func (s *Sandboxes) planOf(ctx context.Context, box *Sandbox, found *api.InspectResponse) (*plan.Plan, error) {
	if p, err := plan.Read(found.Config.Labels); p != nil || err != nil {
		return p, err
	}
	return s.planFromOldLabels(ctx, box, found)
}

// change runs fn on a workspace's up-to-date record, while it holds the sandbox's lock.
func (s *Sandboxes) change(ctx context.Context, workspaceID string, fn func(*Sandbox) (*Sandbox, error)) (Sandbox, error) {
	unlock, err := s.lock(ctx, workspaceID, true)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	box, err := s.reconcile(ctx, workspaceID)
	// On a full disk a sandbox that is not running is not changed, or the reason why it ended would be lost.
	if box != nil && box.Running {
		err = s.warnIfDiskFull(err)
	}
	if err == nil && box != nil {
		box, err = fn(box)
	}
	if err != nil {
		return Sandbox{}, err
	} else if box == nil {
		return Sandbox{}, noSandbox(workspaceID)
	}
	return *box, nil
}

// Named returns a workspace's sandbox, whether or not it runs.
func (s *Sandboxes) Named(ctx context.Context, workspaceID string) (Sandbox, error) {
	box, err := s.current(ctx, workspaceID)
	if err != nil {
		return Sandbox{}, err
	} else if box == nil {
		return Sandbox{}, noSandbox(workspaceID)
	}
	return *box, nil
}

func noSandbox(workspaceID string) error {
	return fault.Of(fault.ErrNotFound, "workspace %q has no sandbox; 'boxbuild sandbox list' shows those that exist", workspaceID)
}

// notRunning says why box cannot run a command.
func notRunning(box *Sandbox) error {
	switch {
	case box.ContainerID == "":
		return fault.Of(fault.ErrNotFound, "sandbox %q: %s", box.WorkspaceID, box.Error)
	case box.Status == StatusError:
		return fault.Of(fault.ErrNotRunning, "sandbox %q is not running (%s); start it with 'boxbuild sandbox start %[1]s'", box.WorkspaceID, box.Error)
	}
	return fault.Of(fault.ErrNotRunning, "sandbox %q is not running; start it with 'boxbuild sandbox start %[1]s'", box.WorkspaceID)
}

// List returns the sandboxes on this engine, ordered by workspace id.
func (s *Sandboxes) List(ctx context.Context) ([]Sandbox, error) {
	state, err := s.log.State(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := s.containers(ctx)
	if err != nil {
		return nil, err
	}
	containers := map[string]api.ContainerState{}
	workspaces := slices.Collect(maps.Keys(state))
	for _, c := range listed {
		containers[c.ID] = c.State
		if id := c.Labels[labelSandboxWorkspace]; checkWorkspaceID(id) == nil {
			workspaces = append(workspaces, id)
		}
	}
	slices.Sort(workspaces)

	boxes := []Sandbox{}
	for _, id := range slices.Compact(workspaces) {
		box := state.get(id)
		if box == nil || !s.upToDate(box, containers[box.ContainerID]) {
			box, err = s.current(ctx, id)
		}
		if errors.Is(err, errOtherEngine) {
			err = nil
		} else if err != nil {
			return nil, err
		} else if box != nil {
			boxes = append(boxes, *box)
		}
	}
	return boxes, nil
}

// containers lists those of this state folder's sandboxes.
func (s *Sandboxes) containers(ctx context.Context) ([]api.Summary, error) {
	listed, err := s.engine.Client.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", labelSandboxStore+"="+text.ShortHash(s.dir)),
	})
	if err != nil {
		return nil, fault.Engine("list the sandboxes", err)
	}
	return listed.Items, nil
}

// upToDate reports whether a record needs no closer look, given its container's
// state, which is empty if the container was not listed.
func (s *Sandboxes) upToDate(box *Sandbox, state api.ContainerState) bool {
	switch begun, err := s.readIntent(box); {
	case err != nil || begun.Event != "":
		return false
	case state == "":
		return box.ContainerID == "" && box.Engine == s.engine.Client.Host()
	case box.Status == StatusCreating:
		return state == api.StateCreated
	}
	return box.Running == alive(state)
}
