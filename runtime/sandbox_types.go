package runtime

import (
	"boxbuild/internal/box/sandbox"
)

// Repo is a folder of the host, at Path, that a sandbox sees at /workspace/Name.
type Repo = sandbox.Repo

// StopOptions gives a stop its Reason and Grace.
type StopOptions = sandbox.StopOptions

// DestroyOptions can Forget a sandbox that is on another engine, and DiscardWork.
type DestroyOptions = sandbox.DestroyOptions

// LogsOptions chooses logs by Tail and Follow, for Stdout and Stderr.
type LogsOptions = sandbox.LogsOptions

// EventsOptions chooses events by WorkspaceID and After, and can Follow them.
type EventsOptions = sandbox.EventsOptions

// Sandbox is the record of a sandbox: what its events add up to.
type Sandbox = sandbox.Sandbox

// SandboxLimits are the [Limits] in force, and Disk. One that is zero is not enforced.
type SandboxLimits = sandbox.SandboxLimits

// Health is the result of one health check.
type Health = sandbox.Health

// Snapshot is a workspace's Sandbox and its Health. Both are nil when it has none.
type Snapshot = sandbox.Snapshot

// Event is one thing that happened to one sandbox.
type Event = sandbox.Event

// SandboxStatus is where a sandbox stands in its life.
type SandboxStatus = sandbox.SandboxStatus

// The statuses. StatusCreating lasts until the first Start. StatusError is a
// sandbox that is not running, for a cause that nobody chose.
const (
	StatusCreating = sandbox.StatusCreating
	StatusRunning  = sandbox.StatusRunning
	StatusStopped  = sandbox.StatusStopped
	StatusError    = sandbox.StatusError
)

// EventType says what happened. Later releases may add types.
type EventType = sandbox.EventType

// The types of event.
const (
	EventCreated       = sandbox.EventCreated
	EventStarted       = sandbox.EventStarted
	EventStopped       = sandbox.EventStopped
	EventDestroyed     = sandbox.EventDestroyed
	EventError         = sandbox.EventError
	EventHealthUpdated = sandbox.EventHealthUpdated
)

// MaxOutput is how many bytes of each stream [Sandboxes.Output] keeps: 16 MiB.
const MaxOutput = sandbox.MaxOutput
