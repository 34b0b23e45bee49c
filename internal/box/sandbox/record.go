package sandbox

import (
	"time"

	"boxbuild/internal/box/plan"
)

// SandboxStatus is documented as runtime.SandboxStatus.
type SandboxStatus string

// The statuses of a sandbox.
const (
	StatusCreating SandboxStatus = "creating"
	StatusRunning  SandboxStatus = "running"
	StatusStopped  SandboxStatus = "stopped"
	StatusError    SandboxStatus = "error"
)

// Sandbox is documented as runtime.Sandbox. Its JSON is stored, in the event log and in a label.
type Sandbox struct {
	ID            string        `json:"id"`
	WorkspaceID   string        `json:"workspaceId"`
	ContainerID   string        `json:"containerId"`
	ContainerName string        `json:"containerName"`
	Status        SandboxStatus `json:"status"`
	Running       bool          `json:"running"`
	StopReason    string        `json:"stopReason"`
	Error         string        `json:"error"`

	Image    string        `json:"image"`
	Repos    []Repo        `json:"repos"`
	Limits   SandboxLimits `json:"limits"`
	Network  string        `json:"network"`
	Runtime  string        `json:"runtime,omitempty"`
	NATSURL  string        `json:"natsUrl"`
	Engine   string        `json:"engine"`
	Volumes  []string      `json:"volumes"`
	Clone    bool          `json:"clone,omitempty"`
	Services []string      `json:"services,omitempty"`

	CreatedAt       time.Time  `json:"createdAt"`
	UpdatedAt       time.Time  `json:"updatedAt"`
	StartedAt       *time.Time `json:"startedAt"`
	LastHealthCheck *time.Time `json:"lastHealthCheck"`
}

// Repo is documented as runtime.Repo.
type Repo struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// SandboxLimits is documented as runtime.SandboxLimits.
type SandboxLimits struct {
	plan.Limits
	Disk int64 `json:"disk"`
}

// Health is documented as runtime.Health.
type Health struct {
	CheckedAt   time.Time `json:"checkedAt"`
	Healthy     bool      `json:"healthy"`
	Problem     string    `json:"problem"`
	MemoryBytes int64     `json:"memoryBytes"`
	CPUPercent  float64   `json:"cpuPercent"`
	Pids        int64     `json:"pids"`
	DiskBytes   int64     `json:"diskBytes"`
	OOMKills    int64     `json:"oomKills"`
}

// Snapshot is documented as runtime.Snapshot.
type Snapshot struct {
	Sandbox *Sandbox `json:"sandbox"`
	Health  *Health  `json:"health"`
}
