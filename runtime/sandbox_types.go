package runtime

import (
	"time"

	"boxbuild/internal/box/sandbox"
)

// Sandbox is the record of a sandbox: the state that results from its events.
type Sandbox struct {
	// ID is generated. A workspace's next sandbox gets a different one.
	ID          string `json:"id"`
	WorkspaceID string `json:"workspaceId"`
	// ContainerID is empty once the container was found to be gone.
	ContainerID   string        `json:"containerId"`
	ContainerName string        `json:"containerName"`
	Status        SandboxStatus `json:"status"`
	Running       bool          `json:"running"`
	// StopReason is set for [StatusStopped].
	StopReason string `json:"stopReason"`
	// Error is set for [StatusError].
	Error string `json:"error"`

	Image   string        `json:"image"`
	Repos   []Repo        `json:"repos"`
	Limits  SandboxLimits `json:"limits"`
	Network NetworkMode   `json:"network"`
	// Runtime is the OCI runtime that was asked for, if any.
	Runtime string `json:"runtime,omitempty"`
	// NATSURL is the address that the box was given, with any credentials masked.
	NATSURL string `json:"natsUrl"`
	// Engine is the address of the engine that it was created on.
	Engine string `json:"engine"`
	// Volumes belong to the sandbox: the disk limit counts them, and Destroy removes them.
	Volumes []string `json:"volumes"`
	// Clone means that it has private clones of its Repos. Their volumes are not among Volumes.
	Clone bool `json:"clone,omitempty"`
	// Services are the names of its services. Their data belongs to the sandbox too.
	Services []string `json:"services,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	// UpdatedAt is the time of its last event.
	UpdatedAt time.Time `json:"updatedAt"`
	// StartedAt is the time of its last start by the engine's clock, or nil.
	StartedAt       *time.Time `json:"startedAt"`
	LastHealthCheck *time.Time `json:"lastHealthCheck"`
}

// SandboxStatus is the stage of a sandbox's lifecycle.
type SandboxStatus string

// The statuses of a sandbox.
const (
	// StatusCreating lasts from Create until the first Start.
	StatusCreating SandboxStatus = "creating"
	StatusRunning  SandboxStatus = "running"
	StatusStopped  SandboxStatus = "stopped"
	// StatusError means that the sandbox failed to start, or ended unexpectedly.
	StatusError SandboxStatus = "error"
)

// Repo is a folder of the host, at Path, that a sandbox sees at /workspace/Name.
type Repo struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// SandboxLimits are the limits in force, with the defaults filled in. A limit that is zero is not enforced.
type SandboxLimits struct {
	Limits
	// Disk is in bytes.
	Disk int64 `json:"disk"`
}

// Health is the result of one health check.
type Health struct {
	CheckedAt time.Time `json:"checkedAt"`
	// Healthy means that the sandbox is running, could be measured, and is within its disk limit.
	Healthy bool `json:"healthy"`
	// Problem says why it is not healthy.
	Problem string `json:"problem"`
	// MemoryBytes excludes the inactive file cache, as `docker stats` does.
	MemoryBytes int64 `json:"memoryBytes"`
	// CPUPercent is 100 for one busy core.
	CPUPercent float64 `json:"cpuPercent"`
	Pids       int64   `json:"pids"`
	// DiskBytes is the size of the sandbox's own volumes when they were last measured.
	DiskBytes int64 `json:"diskBytes"`
	// OOMKills counts the processes that the memory limit has killed since the sandbox
	// started. The sandbox keeps running unless its main command is one of them.
	OOMKills int64 `json:"oomKills"`
}

// Snapshot is a workspace's sandbox and its health. Both are nil if the workspace has no sandbox.
type Snapshot struct {
	Sandbox *Sandbox `json:"sandbox"`
	Health  *Health  `json:"health"`
}

// Event is one thing that happened to one sandbox.
type Event struct {
	// Seq numbers the events of all sandboxes, from 1.
	Seq  uint64    `json:"seq,omitzero"`
	Type EventType `json:"type,omitzero"`
	// Time is when the event was recorded. For what happened outside boxbuild, that is when it was noticed.
	Time        time.Time `json:"time,omitzero"`
	WorkspaceID string    `json:"workspaceId"`
	SandboxID   string    `json:"sandboxId"`

	// Sandbox is the first record. It is set for [EventCreated].
	Sandbox *Sandbox `json:"sandbox,omitzero"`
	// StartedAt is by the engine's clock. It is set for [EventStarted].
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Reason is set for [EventStopped].
	Reason string `json:"reason,omitzero"`
	// Error and ContainerGone are set for [EventError].
	Error         string `json:"error,omitzero"`
	ContainerGone bool   `json:"containerGone,omitzero"`
	// Health is set for [EventHealthUpdated].
	Health *Health `json:"health,omitzero"`
}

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

// MaxOutput is how many bytes of each stream [Sandboxes.Output] keeps: 16 MiB.
const MaxOutput = sandbox.MaxOutput

func publicSandbox(s sandbox.Sandbox) Sandbox {
	return Sandbox{
		ID:              s.ID,
		WorkspaceID:     s.WorkspaceID,
		ContainerID:     s.ContainerID,
		ContainerName:   s.ContainerName,
		Status:          SandboxStatus(s.Status),
		Running:         s.Running,
		StopReason:      s.StopReason,
		Error:           s.Error,
		Image:           s.Image,
		Repos:           convertSlice(s.Repos, func(r sandbox.Repo) Repo { return Repo(r) }),
		Limits:          SandboxLimits{Limits: Limits(s.Limits.Limits), Disk: s.Limits.Disk},
		Network:         NetworkMode(s.Network),
		Runtime:         s.Runtime,
		NATSURL:         s.NATSURL,
		Engine:          s.Engine,
		Volumes:         s.Volumes,
		Clone:           s.Clone,
		Services:        s.Services,
		CreatedAt:       s.CreatedAt,
		UpdatedAt:       s.UpdatedAt,
		StartedAt:       s.StartedAt,
		LastHealthCheck: s.LastHealthCheck,
	}
}

func publicSnapshot(s sandbox.Snapshot) Snapshot {
	return Snapshot{Sandbox: convertPointer(s.Sandbox, publicSandbox), Health: (*Health)(s.Health)}
}

func publicEvent(e sandbox.Event) Event {
	return Event{
		Seq:           e.Seq,
		Type:          EventType(e.Type),
		Time:          e.Time,
		WorkspaceID:   e.WorkspaceID,
		SandboxID:     e.SandboxID,
		Sandbox:       convertPointer(e.Sandbox, publicSandbox),
		StartedAt:     e.StartedAt,
		Reason:        e.Reason,
		Error:         e.Error,
		ContainerGone: e.ContainerGone,
		Health:        (*Health)(e.Health),
	}
}
