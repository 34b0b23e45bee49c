package sandbox

import (
	"time"

	"boxbuild/internal/box/plan"
)

// SandboxStatus is where a sandbox stands in its life.
type SandboxStatus string

// The statuses of a sandbox.
const (
	// StatusCreating lasts from Create until the first Start.
	StatusCreating SandboxStatus = "creating"
	StatusRunning  SandboxStatus = "running"
	StatusStopped  SandboxStatus = "stopped"
	// StatusError is a sandbox that is not running, for a cause that nobody chose.
	StatusError SandboxStatus = "error"
)

// Sandbox is the record of a sandbox: what its events add up to.
type Sandbox struct {
	// ID is generated. A workspace's next sandbox has another.
	ID          string `json:"id"`
	WorkspaceID string `json:"workspaceId"`
	// ContainerID is empty once the container was found to be gone.
	ContainerID   string        `json:"containerId"`
	ContainerName string        `json:"containerName"`
	Status        SandboxStatus `json:"status"`
	Running       bool          `json:"running"`
	// StopReason is set in StatusStopped, and Error in StatusError.
	StopReason string `json:"stopReason"`
	Error      string `json:"error"`

	Image   string        `json:"image"`
	Repos   []Repo        `json:"repos"`
	Limits  SandboxLimits `json:"limits"`
	Network string        `json:"network"`
	// Runtime is the OCI runtime that was asked for, if any.
	Runtime string `json:"runtime,omitempty"`
	// NATSURL is what the box was given, with any credentials masked.
	NATSURL string `json:"natsUrl"`
	// Engine is the address of the engine that it was created on.
	Engine string `json:"engine"`
	// Volumes are its own: the disk limit counts them and Destroy removes them.
	Volumes []string `json:"volumes"`
	// Clone says that it has private clones of its Repos, which are not among its Volumes.
	Clone bool `json:"clone,omitempty"`
	// Services are the names of its services, whose data is its own too.
	Services []string `json:"services,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	// UpdatedAt is the time of its last event.
	UpdatedAt time.Time `json:"updatedAt"`
	// StartedAt is its last start by the engine's clock, or nil.
	StartedAt       *time.Time `json:"startedAt"`
	LastHealthCheck *time.Time `json:"lastHealthCheck"`
}

// Repo is a folder of the host that a sandbox sees at /workspace/Name.
type Repo struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// SandboxLimits are the limits in force, with the defaults filled in. One that
// is zero is not enforced.
type SandboxLimits struct {
	plan.Limits
	// Disk is in bytes.
	Disk int64 `json:"disk"`
}

// Health is the result of one health check.
type Health struct {
	CheckedAt time.Time `json:"checkedAt"`
	// Healthy means that it runs, could be measured, and is within its disk limit.
	Healthy bool `json:"healthy"`
	// Problem says why it is not healthy.
	Problem string `json:"problem"`
	// MemoryBytes and CPUPercent are as `docker stats` has them: without the
	// inactive file cache, and with 100 for one busy core.
	MemoryBytes int64   `json:"memoryBytes"`
	CPUPercent  float64 `json:"cpuPercent"`
	Pids        int64   `json:"pids"`
	// DiskBytes is what its own volumes held when they were last measured.
	DiskBytes int64 `json:"diskBytes"`
	// OOMKills counts its processes that the memory limit has killed since it
	// started. The sandbox outlives any but its main command.
	OOMKills int64 `json:"oomKills"`
}

// Snapshot is a workspace's sandbox and its health. Both are nil when it has none.
type Snapshot struct {
	Sandbox *Sandbox `json:"sandbox"`
	Health  *Health  `json:"health"`
}
