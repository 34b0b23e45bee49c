package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/work"
	"boxbuild/internal/fault"
)

// The engine is the authority, and the log follows it. Nothing here listens to
// the engine's events: nobody may be listening when they happen, and Podman
// sends none for an OOM kill or a removal. State is compared instead.

const containerGone = "its container was removed outside boxbuild: destroy the sandbox and create it again"

// errOtherEngine keeps a changed DOCKER_HOST from looking like a lost container.
var errOtherEngine = errors.New("it is on another engine")

// reconcile records whatever the log has missed of a workspace's sandbox, and
// finishes a create or destroy whose process died. It returns the up-to-date record,
// or nil, even with a *diskFullError. The caller holds the lock.
func (s *Sandboxes) reconcile(ctx context.Context, workspaceID string) (*Sandbox, error) {
	box, err := s.recorded(ctx, workspaceID)
	if err != nil {
		return nil, err
	}
	if box == nil {
		if box, err = s.adopt(ctx, workspaceID); err != nil {
			return box, err
		} else if box == nil {
			return nil, s.abandonCreate(ctx, workspaceID)
		}
	}
	begun, err := s.readIntent(box)
	if err != nil {
		return nil, err
	}
	return s.reconcileAfter(ctx, box, begun)
}

func (s *Sandboxes) reconcileAfter(ctx context.Context, box *Sandbox, begun intent) (*Sandbox, error) {
	found, err := s.container(ctx, box.ContainerID)
	if err != nil {
		return nil, err
	}
	var state *api.State
	if found != nil {
		state = found.State
	} else if box.Engine != s.engine.Client.Host() {
		return box, fault.Errorf("sandbox %q: %w, at %s: point DOCKER_HOST there, or drop its record by destroying it with %s",
			box.WorkspaceID, errOtherEngine, box.Engine, fault.Field("DestroyOptions.Forget"))
	}
	if begun.Event == EventDestroyed {
		return nil, s.remove(ctx, box)
	}
	ending := begun
	if state != nil && box.Running && !alive(state.Status) && begun.Event != EventStopped {
		if reason := s.keeperReason(box); reason != "" {
			ending = intent{Event: EventError, Reason: reason}
		}
	}
	events := missedEvents(box, state, ending, func() time.Time { return s.engineStart(ctx) }, s.engine.Namer)
	s.followHistory(ctx, box, found, begun, events)
	// An intent whose event could not be recorded stays, for the next attempt.
	if box, err = s.record(ctx, box, events...); err != nil || box == nil {
		return box, err
	}
	// The engine continues a stop after the process that asked has died.
	if box.Running && time.Now().Before(begun.Until) {
		return box, nil
	}
	return box, s.clearIntent(box.WorkspaceID)
}

// current returns a workspace's up-to-date record, or nil. An operation in
// progress is left for its own process to record.
func (s *Sandboxes) current(ctx context.Context, workspaceID string) (*Sandbox, error) {
	unlock, err := s.lockIfIdle(ctx, workspaceID)
	if errors.Is(err, errSandboxBusy) {
		return s.recorded(ctx, workspaceID)
	} else if err != nil {
		return nil, err
	}
	defer unlock()
	box, err := s.reconcile(ctx, workspaceID)
	return box, s.warnIfDiskFull(err)
}

// recorded returns what the log says of a workspace's sandbox, or nil.
func (s *Sandboxes) recorded(ctx context.Context, workspaceID string) (*Sandbox, error) {
	state, err := s.log.State(ctx)
	return state.get(workspaceID), err
}

// container inspects a container, and returns nil if there is none.
func (s *Sandboxes) container(ctx context.Context, ref string) (*api.InspectResponse, error) {
	if ref == "" {
		return nil, nil
	}
	found, err := s.engine.Client.ContainerInspect(ctx, ref, client.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fault.Engine("inspect the sandbox's container", err)
	}
	if c := found.Container; c.State == nil || c.Config == nil {
		return nil, fmt.Errorf("the engine's description of container %s has no state", ref)
	}
	return &found.Container, nil
}

// adopt records the container that was made for a workspace, if there is one.
// Creating is one call to the engine and then this, so a create whose process
// died has either made nothing or is completed here.
func (s *Sandboxes) adopt(ctx context.Context, workspaceID string) (*Sandbox, error) {
	found, err := s.container(ctx, s.containerName(workspaceID))
	if found == nil {
		return nil, err
	}
	var box Sandbox
	if json.Unmarshal([]byte(found.Config.Labels[labelSandboxRecord]), &box) != nil ||
		box.WorkspaceID != workspaceID || !container.PlainName().MatchString(box.ID) {
		return nil, fmt.Errorf("container %s has the name of sandbox %q, but boxbuild did not make it: rename or remove it",
			s.containerName(workspaceID), workspaceID)
	}
	box.ContainerID, box.Engine = found.ID, s.engine.Client.Host()
	for _, m := range found.Mounts {
		if m.Type == mount.TypeVolume && !strings.HasPrefix(m.Name, work.VolumePrefix) && !strings.HasPrefix(m.Name, plan.LoginsPrefix) {
			box.Volumes = append(box.Volumes, m.Name)
		}
	}
	slices.Sort(box.Volumes)
	box.Volumes = slices.Compact(box.Volumes)
	recorded, err := s.record(ctx, &box, Event{Type: EventCreated, Sandbox: &box})
	if err == nil {
		s.reserveIntent(workspaceID)
	}
	return recorded, err
}

// engineStart is when the engine last started, or zero if that is unknown.
// Docker recreates its default network at each start, which is the only sign of one.
func (s *Sandboxes) engineStart(ctx context.Context) time.Time {
	if s.engine.Client.Podman() {
		return time.Time{}
	}
	bridge, err := s.engine.Client.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{})
	if err != nil {
		return time.Time{}
	}
	return bridge.Network.Created
}

// alive reports whether a container's processes exist. "stopping" is Podman's.
func alive(state api.ContainerState) bool {
	return state == api.StateRunning || state == api.StatePaused || state == "stopping"
}

// missedEvents returns what must have happened for box's container to be in
// state, which is nil if it is gone.
func missedEvents(box *Sandbox, state *api.State, begun intent, engineStart func() time.Time, namer fault.Namer) (events []Event) {
	if state == nil {
		if box.ContainerID == "" {
			return nil
		}
		return []Event{{Type: EventError, ContainerGone: true, Error: containerGone}}
	}
	started := container.EngineTime(state.StartedAt)
	running := box.Running
	if !started.IsZero() && (box.StartedAt == nil || !started.Equal(*box.StartedAt)) {
		if running {
			events = append(events, Event{Type: EventStopped, Reason: "restarted outside boxbuild"})
		}
		events, running = append(events, Event{Type: EventStarted, StartedAt: started}), true
	}
	if !running || alive(state.Status) {
		return events
	}
	if begun.Until.IsZero() || container.EngineTime(state.FinishedAt).Before(begun.Until) {
		switch begun.Event {
		case EventStopped:
			return append(events, Event{Type: EventStopped, Reason: begun.Reason})
		case EventError:
			return append(events, Event{Type: EventError, Error: begun.Reason})
		}
	}
	return append(events, explainExit(box, state, engineStart, namer))
}

// explainExit explains the end of a container that boxbuild did not stop.
func explainExit(box *Sandbox, state *api.State, engineStart func() time.Time, namer fault.Namer) Event {
	const killed, terminated, unknown = 128 + 9, 128 + 15, 255
	failed := func(format string, args ...any) Event {
		return Event{Type: EventError, Error: namer.Sprintf(format, args...)}
	}
	code := state.ExitCode
	switch {
	case code == 0:
		return Event{Type: EventStopped, Reason: "its command ended"}
	// The flag alone only says that some process was killed at some time.
	case state.OOMKilled && code == killed:
		return failed("out of memory: it was killed at its limit of %s; create it with a larger %s",
			units.BytesSize(float64(box.Limits.Memory)), fault.Field("Limits.Memory"))
	case state.Error != "":
		return failed("the engine reports: %s (exit code %d)", state.Error, code)
	case (code == killed || code == terminated || code == unknown) && engineStart().After(container.EngineTime(state.StartedAt)):
		return failed("the engine has restarted since it was started, and it is no longer running (exit code %d): start it again", code)
	case code == terminated:
		return Event{Type: EventStopped, Reason: "stopped outside boxbuild (SIGTERM)"}
	case code == killed:
		return failed("it was killed outside boxbuild (SIGKILL, exit code %d)", code)
	case code < 0:
		return failed("the engine lost track of it, as happens when its machine restarts: start it again")
	default:
		return failed("its command failed with exit code %d: see its logs", code)
	}
}
