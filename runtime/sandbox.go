package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/eventlog"
)

// The labels of a sandbox's container and volumes.
const (
	labelSandboxID        = "boxbuild.sandbox.id"
	labelSandboxWorkspace = "boxbuild.sandbox.workspace"
	// labelSandboxStore tells apart the sandboxes of users who share an engine.
	labelSandboxStore = "boxbuild.sandbox.store"
	// labelSandboxRecord holds the first record, for adopt.
	labelSandboxRecord = "boxbuild.sandbox.record"
)

// Sandboxes manages boxes that outlive their commands. Each belongs to one
// workspace, and is named by that workspace's id, which the caller chooses.
//
// Any number of goroutines and processes may manage the same sandboxes, and
// any of them may be killed at any time.
type Sandboxes struct {
	engine *Engine
	dir    string
	log    *eventlog.Log[ledger]
}

// Sandboxes returns the sandboxes that are recorded in the engine's state folder.
func (e *Engine) Sandboxes() *Sandboxes {
	dir := filepath.Join(realPath(e.stateDir), "sandboxes")
	return &Sandboxes{engine: e, dir: dir, log: newSandboxLog(filepath.Join(dir, "log"))}
}

// plainName is safe in a container's name, a path, a glob and a terminal.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$`)

func checkWorkspaceID(id string) error {
	if !plainName.MatchString(id) {
		return invalidf("%.140q cannot be a workspace's id: use up to 128 letters, digits, '_', '.' and '-', starting with a letter or digit", id)
	}
	return nil
}

// containerName is the same for every sandbox of a workspace, so that the
// engine itself refuses a second one.
func (s *Sandboxes) containerName(workspaceID string) string {
	return fmt.Sprintf("boxbuild-%.12s-%s", workspaceID, shortHash(s.dir+"\x00"+workspaceID))
}

// change runs fn on a workspace's true record, with every other change held off.
func (s *Sandboxes) change(ctx context.Context, workspaceID string, fn func(*Sandbox) (*Sandbox, error)) (Sandbox, error) {
	unlock, err := s.lock(ctx, workspaceID, true)
	if err != nil {
		return Sandbox{}, err
	}
	defer unlock()
	box, err := s.settle(ctx, workspaceID)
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

func noSandbox(workspaceID string) error {
	return errorOf(ErrNotFound, "workspace %q has no sandbox; 'boxbuild sandbox list' shows those that exist", workspaceID)
}

// notRunning says why box cannot run a command.
func notRunning(box *Sandbox) error {
	switch {
	case box.ContainerID == "":
		return errorOf(ErrNotFound, "sandbox %q: %s", box.WorkspaceID, box.Error)
	case box.Status == StatusError:
		return errorOf(ErrNotRunning, "sandbox %q is not running (%s); start it with 'boxbuild sandbox start %[1]s'", box.WorkspaceID, box.Error)
	}
	return errorOf(ErrNotRunning, "sandbox %q is not running; start it with 'boxbuild sandbox start %[1]s'", box.WorkspaceID)
}

// List returns the sandboxes on this engine, ordered by workspace id. Unless
// something happened behind boxbuild's back, it is one call to the engine.
func (s *Sandboxes) List(ctx context.Context) ([]Sandbox, error) {
	state, err := s.log.State(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := s.engine.client.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", labelSandboxStore+"="+shortHash(s.dir)),
	})
	if err != nil {
		return nil, engineError("list the sandboxes", err)
	}
	containers := map[string]container.ContainerState{}
	workspaces := slices.Collect(maps.Keys(state))
	for _, c := range listed.Items {
		containers[c.ID] = c.State
		if id := c.Labels[labelSandboxWorkspace]; checkWorkspaceID(id) == nil {
			workspaces = append(workspaces, id)
		}
	}
	slices.Sort(workspaces)

	boxes := []Sandbox{}
	for _, id := range slices.Compact(workspaces) {
		box := state.get(id)
		if box == nil || !s.agrees(box, containers[box.ContainerID]) {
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

// agrees reports whether a record needs no closer look, given its container's
// state, which is empty if the container was not listed.
func (s *Sandboxes) agrees(box *Sandbox, state container.ContainerState) bool {
	switch begun, err := s.intended(box); {
	case err != nil || begun.Event != "":
		return false
	case state == "":
		return box.ContainerID == "" && box.Engine == s.engine.client.Host()
	case box.Status == StatusCreating:
		return state == container.StateCreated
	}
	return box.Running == alive(state)
}
