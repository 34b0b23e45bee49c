package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/eventlog"
)

// EventType is documented as runtime.EventType.
type EventType string

// The types of event.
const (
	EventCreated       EventType = "sandbox_created"
	EventStarted       EventType = "sandbox_started"
	EventStopped       EventType = "sandbox_stopped"
	EventDestroyed     EventType = "sandbox_destroyed"
	EventError         EventType = "sandbox_error"
	EventHealthUpdated EventType = "sandbox_health_updated"
)

// Event is documented as runtime.Event. Its JSON is stored in the event log.
type Event struct {
	Seq         uint64    `json:"seq,omitzero"`
	Type        EventType `json:"type,omitzero"`
	Time        time.Time `json:"time,omitzero"`
	WorkspaceID string    `json:"workspaceId"`
	SandboxID   string    `json:"sandboxId"`

	Sandbox       *Sandbox  `json:"sandbox,omitzero"`
	StartedAt     time.Time `json:"startedAt,omitzero"`
	Reason        string    `json:"reason,omitzero"`
	Error         string    `json:"error,omitzero"`
	ContainerGone bool      `json:"containerGone,omitzero"`
	Health        *Health   `json:"health,omitzero"`
}

// EventsOptions is documented as runtime.EventsOptions.
type EventsOptions struct {
	WorkspaceID string
	After       uint64
	Follow      bool
}

// Events yields the recorded events in order.
func (s *Sandboxes) Events(ctx context.Context, opts EventsOptions) iter.Seq2[Event, error] {
	read := s.log.Read
	if opts.Follow {
		read = s.log.Follow
	}
	return func(yield func(Event, error) bool) {
		errStopped := errors.New("the reader has left")
		err := read(ctx, opts.After, func(entry eventlog.Entry) error {
			event, err := decodeEvent(entry)
			if err == nil && (opts.WorkspaceID == "" || opts.WorkspaceID == event.WorkspaceID) && !yield(event, nil) {
				return errStopped
			}
			return err
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Event{}, err)
		}
	}
}

// LastSeq returns the Seq of the last event, or 0.
func (s *Sandboxes) LastSeq(ctx context.Context) (uint64, error) { return s.log.Last(ctx) }

func decodeEvent(entry eventlog.Entry) (Event, error) {
	var e Event
	err := json.Unmarshal(entry.Data, &e)
	e.Seq, e.Type, e.Time = entry.Seq, EventType(entry.Type), entry.Time
	return e, err
}

// snapshots is the log's state: the last snapshot of each workspace that has a
// sandbox. It is stored, so its JSON is part of the log's format.
type snapshots map[string]Snapshot

func newSandboxLog(dir string) *eventlog.Log[snapshots] {
	return &eventlog.Log[snapshots]{Dir: dir, Apply: (*snapshots).apply, Clone: snapshots.clone, Transient: string(EventHealthUpdated)}
}

// get returns a workspace's record, or nil.
func (l snapshots) get(workspaceID string) *Sandbox { return l[workspaceID].Sandbox }

func (l snapshots) clone() snapshots {
	copied := make(snapshots, len(l))
	for id, snapshot := range l {
		copied[id] = Snapshot{snapshot.Sandbox.clone(), clonePointer(snapshot.Health)}
	}
	return copied
}

func (box *Sandbox) clone() *Sandbox {
	box = clonePointer(box)
	if box != nil {
		box.Repos, box.Volumes = slices.Clone(box.Repos), slices.Clone(box.Volumes)
		box.StartedAt, box.LastHealthCheck = clonePointer(box.StartedAt), clonePointer(box.LastHealthCheck)
	}
	return box
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (l *snapshots) apply(entry eventlog.Entry) error {
	e, err := decodeEvent(entry)
	if err == nil {
		l.add(e)
	}
	return err
}

func (l *snapshots) add(e Event) {
	if *l == nil {
		*l = snapshots{}
	}
	if e.Type == EventCreated && e.Sandbox != nil {
		(*l)[e.WorkspaceID] = Snapshot{Sandbox: e.Sandbox}
	}
	box := l.get(e.WorkspaceID)
	if box == nil || box.ID != e.SandboxID {
		return
	}
	setStatus := func(status SandboxStatus) {
		box.Status, box.Running, box.StopReason, box.Error = status, status == StatusRunning, e.Reason, e.Error
	}
	switch e.Type {
	case EventCreated:
		setStatus(StatusCreating)
	case EventStarted:
		setStatus(StatusRunning)
		box.StartedAt = &e.StartedAt
	case EventStopped:
		setStatus(StatusStopped)
	case EventError:
		setStatus(StatusError)
		if e.ContainerGone {
			box.ContainerID = ""
		}
	case EventHealthUpdated:
		box.LastHealthCheck = &e.Time
		(*l)[e.WorkspaceID] = Snapshot{box, e.Health}
	case EventDestroyed:
		delete(*l, e.WorkspaceID)
	default:
		return
	}
	box.UpdatedAt = e.Time
}

// record appends events of box, and returns its record after them. An event is recorded
// even if the caller has stopped waiting.
//
// On a full disk it returns the record as it should be, and a *diskFullError.
func (s *Sandboxes) record(ctx context.Context, box *Sandbox, events ...Event) (*Sandbox, error) {
	if len(events) == 0 {
		return box, nil
	}
	expected := snapshots{box.WorkspaceID: {Sandbox: box.clone()}}
	var entries []eventlog.Entry
	for _, e := range events {
		e.WorkspaceID, e.SandboxID = box.WorkspaceID, box.ID
		stored := e
		stored.Type = "" // the entry has it
		data, err := json.Marshal(stored)
		if err != nil {
			return nil, err
		}
		entries = append(entries, eventlog.Entry{Type: string(e.Type), Data: data})
		e.Time = time.Now().UTC()
		expected.add(e)
	}
	ctx, cancel := container.WithGracePeriod(ctx, container.CleanupTimeout)
	defer cancel()
	state, err := s.log.Update(ctx, func(snapshots) ([]eventlog.Entry, error) { return entries, nil })
	if isDiskFull(err) {
		return expected.get(box.WorkspaceID), &diskFullError{box.WorkspaceID, events[len(events)-1], err}
	}
	return state.get(box.WorkspaceID), err
}

// diskFullError says what happened to a sandbox, since the log could not.
type diskFullError struct {
	workspaceID string
	event       Event
	cause       error
}

func (e *diskFullError) Unwrap() error { return e.cause }

func (e *diskFullError) Error() string {
	what := map[EventType]string{
		EventCreated:       "has a container",
		EventStarted:       "is running",
		EventStopped:       "has stopped (" + e.event.Reason + ")",
		EventError:         "is not running (" + e.event.Error + ")",
		EventDestroyed:     "was destroyed and its container is gone",
		EventHealthUpdated: "was checked",
	}[e.event.Type]
	return fmt.Sprintf("sandbox %q %s, but the disk is too full to record that; free some space (%v)", e.workspaceID, what, e.cause)
}

// warnIfDiskFull turns that error into a warning, for work that must continue without the
// log: showing a sandbox, and stopping or destroying it to free space. The monitor gets the
// same error every second, so a warning is not repeated.
func (s *Sandboxes) warnIfDiskFull(err error) error {
	full, ok := errors.AsType[*diskFullError](err)
	if !ok {
		return err
	}
	if last, _ := s.lastWarning.Swap(full.workspaceID, full.Error()); last != full.Error() {
		s.engine.Warn("%v", full)
	}
	return nil
}
