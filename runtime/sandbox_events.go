package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"boxbuild/internal/eventlog"
)

// EventType says what happened. Later releases may add types.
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

// Event is one thing that happened to one sandbox.
type Event struct {
	// Seq numbers the events of all sandboxes, from 1.
	Seq  uint64    `json:"seq,omitzero"`
	Type EventType `json:"type,omitzero"`
	// Time is when it was recorded, which for what happened behind boxbuild's
	// back is when it was noticed.
	Time        time.Time `json:"time,omitzero"`
	WorkspaceID string    `json:"workspaceId"`
	SandboxID   string    `json:"sandboxId"`

	// Sandbox is the first record, in EventCreated.
	Sandbox *Sandbox `json:"sandbox,omitzero"`
	// StartedAt is by the engine's clock, in EventStarted.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Reason is in EventStopped.
	Reason string `json:"reason,omitzero"`
	// Error and ContainerGone are in EventError.
	Error         string `json:"error,omitzero"`
	ContainerGone bool   `json:"containerGone,omitzero"`
	// Health is in EventHealthUpdated.
	Health *Health `json:"health,omitzero"`
}

// EventsOptions choose events. The zero value is all that the log holds.
type EventsOptions struct {
	// WorkspaceID keeps only the events of that workspace's sandboxes.
	WorkspaceID string
	// After skips the events up to that Seq, for a reader that resumes.
	After uint64
	// Follow waits for more, until the context ends.
	Follow bool
}

// Events yields the recorded events in order. An error is the last thing
// yielded. What happens behind boxbuild's back is recorded when Monitor or any
// other method notices it; Events itself does not ask the engine.
func (s *Sandboxes) Events(ctx context.Context, opts EventsOptions) iter.Seq2[Event, error] {
	read := s.log.Read
	if opts.Follow {
		read = s.log.Follow
	}
	return func(yield func(Event, error) bool) {
		enough := errors.New("the reader has left")
		err := read(ctx, opts.After, func(entry eventlog.Entry) error {
			event, err := decodeEvent(entry)
			if err == nil && (opts.WorkspaceID == "" || opts.WorkspaceID == event.WorkspaceID) && !yield(event, nil) {
				return enough
			}
			return err
		})
		if err != nil && !errors.Is(err, enough) {
			yield(Event{}, err)
		}
	}
}

// LastSeq returns the Seq of the last event, or 0. With it as
// [EventsOptions.After], a reader gets only what happens from now on.
func (s *Sandboxes) LastSeq(ctx context.Context) (uint64, error) { return s.log.Last(ctx) }

func decodeEvent(entry eventlog.Entry) (Event, error) {
	var e Event
	err := json.Unmarshal(entry.Data, &e)
	e.Seq, e.Type, e.Time = entry.Seq, EventType(entry.Type), entry.Time
	return e, err
}

func encodeEvent(e Event) (eventlog.Entry, error) {
	entry, err := eventlog.Entry{Type: string(e.Type)}, error(nil)
	e.Type = ""
	entry.Data, err = json.Marshal(e)
	return entry, err
}

// ledger is the log's state: the last snapshot of each workspace that has a
// sandbox. It is stored, so its JSON is part of the log's format.
type ledger map[string]Snapshot

func newSandboxLog(dir string) *eventlog.Log[ledger] {
	return &eventlog.Log[ledger]{Dir: dir, Apply: (*ledger).apply, Transient: string(EventHealthUpdated)}
}

// get returns a workspace's record, or nil.
func (l ledger) get(workspaceID string) *Sandbox { return l[workspaceID].Sandbox }

func (l *ledger) apply(entry eventlog.Entry) error {
	e, err := decodeEvent(entry)
	if err != nil {
		return err
	}
	if *l == nil {
		*l = ledger{}
	}
	if e.Type == EventCreated && e.Sandbox != nil {
		(*l)[e.WorkspaceID] = Snapshot{Sandbox: e.Sandbox}
	}
	box := l.get(e.WorkspaceID)
	if box == nil || box.ID != e.SandboxID {
		return nil
	}
	become := func(status SandboxStatus) {
		box.Status, box.Running, box.StopReason, box.Error = status, status == StatusRunning, e.Reason, e.Error
	}
	switch e.Type {
	case EventCreated:
		become(StatusCreating)
	case EventStarted:
		become(StatusRunning)
		box.StartedAt = &e.StartedAt
	case EventStopped:
		become(StatusStopped)
	case EventError:
		become(StatusError)
		if e.ContainerGone {
			box.ContainerID = ""
		}
	case EventHealthUpdated:
		box.LastHealthCheck = &e.Time
		(*l)[e.WorkspaceID] = Snapshot{box, e.Health}
	case EventDestroyed:
		delete(*l, e.WorkspaceID)
	default:
		return nil
	}
	box.UpdatedAt = e.Time
	return nil
}

// record appends events of box, and returns its record after them. What has
// happened is recorded even if the caller has stopped waiting for it.
func (s *Sandboxes) record(ctx context.Context, box *Sandbox, events ...Event) (*Sandbox, error) {
	if len(events) == 0 {
		return box, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	state, err := s.log.Update(ctx, func(ledger) ([]eventlog.Entry, error) { return entriesOf(box, events...) })
	return state.get(box.WorkspaceID), err
}

func entriesOf(box *Sandbox, events ...Event) ([]eventlog.Entry, error) {
	entries := make([]eventlog.Entry, len(events))
	for i, e := range events {
		e.WorkspaceID, e.SandboxID = box.WorkspaceID, box.ID
		var err error
		if entries[i], err = encodeEvent(e); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
