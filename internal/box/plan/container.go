package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/docker/go-units"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/engine"
)

// Hostname is every box's.
const Hostname = "box"

// NoNetwork, as a container's Network, leaves it only its own loopback.
const NoNetwork = "none"

// OwnAddress is the line of /etc/hosts for a box with no network. Docker leaves it out, and
// programs that look up their own machine then fail.
const OwnAddress = Hostname + ":127.0.0.1"

// A Container is one container of a box. The flags that confine every container are not listed
// here, but in runtime/isolation.go.
type Container struct {
	Image    string `json:"image"`
	Hostname string `json:"hostname,omitempty"`
	User     User   `json:"user"`
	Dir      string `json:"dir,omitempty"`
	// Entrypoint, if set, replaces the image's.
	Entrypoint []string `json:"entrypoint,omitempty"`
	// Command and Env come with the payload's.
	Command []string `json:"command,omitempty"`
	Env     []string `json:"env,omitempty"`

	Mounts []mounts.Mount `json:"mounts,omitempty"`
	Files  []File         `json:"files,omitempty"`
	// Tmpfs has the options of further file systems in memory, by their paths. They replace the isolation's.
	Tmpfs map[string]string `json:"tmpfs,omitempty"`

	// Network names one of the engine's networks, or is NoNetwork. Empty means the default one.
	Network string `json:"network,omitempty"`
	// OwnNetwork replaces the default one with a network that no other container can reach.
	OwnNetwork bool `json:"ownNetwork,omitempty"`
	// Hosts are further lines of /etc/hosts, as NAME:ADDRESS.
	Hosts []string `json:"hosts,omitempty"`
	// Resolver, if set, is the address of its name server, which is the relay.
	Resolver string `json:"resolver,omitempty"`
	// LowPorts lets its user listen on the ports below 1024, as the relay does.
	LowPorts bool `json:"lowPorts,omitempty"`
	// Ports are published by the engine. Those that the gateway publishes are in [Network].
	Ports []Port `json:"ports,omitempty"`
	// NetworkOf and ProcessesOf name the containers whose namespaces this one joins.
	NetworkOf   string `json:"networkOf,omitempty"`
	ProcessesOf string `json:"processesOf,omitempty"`

	Confinement Confinement `json:"confinement"`
	// KeepLogs is for output that is read later. A run's may hold secrets, and has a reader already.
	KeepLogs bool `json:"keepLogs,omitempty"`
}

// With returns the container with the payload's command and variables.
func (c Container) With(payload Payload) Container {
	c.Command, c.Env = slices.Concat(c.Command, payload.Command), slices.Concat(payload.Env, c.Env)
	return c
}

// A File is a read-only file in a container. The payload has its content under Name.
type File struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	// Changes says that a sandbox gets new content at each start, and a Pod's gateway with each export.
	Changes bool `json:"changes,omitempty"`
	// Secret says that a Pod has it from a Secret.
	Secret bool `json:"secret,omitempty"`
}

// A Port publishes the container's port Box at the address Host.
type Port struct {
	Host netip.AddrPort `json:"host"`
	Box  uint16         `json:"box"`
	UDP  bool           `json:"udp,omitempty"`
}

// Protocol is tcp or udp.
func (p Port) Protocol() string {
	if p.UDP {
		return "udp"
	}
	return "tcp"
}

// A User is who a container runs as. The zero value is root.
type User struct{ UID, GID uint32 }

// ImageUser is the user that every box's image has an account for.
var ImageUser = User{contract.UID, contract.UID}

func (u User) String() string { return fmt.Sprintf("%d:%d", u.UID, u.GID) }

// MarshalText spells u as UID:GID.
func (u User) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (u *User) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d:%d", &u.UID, &u.GID)
	return err
}

// Limits has the fields of runtime.Limits, which explains them.
type Limits struct {
	Memory    int64   `json:"memory"`
	CPUs      float64 `json:"cpus"`
	CPUShares int64   `json:"cpuShares"`
	Pids      int64   `json:"pids"`
}

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	l.Memory = cmp.Or(l.Memory, 4*units.GiB)
	l.CPUShares = cmp.Or(l.CPUShares, 1024)
	l.Pids = cmp.Or(l.Pids, 1024)
	return l
}

// Confinement is the part of a container's isolation that depends on the spec or on the engine.
type Confinement struct {
	// Limits are those in force. One that is zero is not enforced.
	Limits      Limits `json:"limits"`
	NoSwapLimit bool   `json:"noSwapLimit,omitempty"`
	// Runtime is an OCI runtime. Empty means the engine's default.
	Runtime string `json:"runtime,omitempty"`
	// Sharing lets the container use the host's files on this engine.
	engine.Sharing
}

// Confine leaves out the limits that an engine cannot enforce, and names them. Left in, such
// a limit would be ignored in silence by one engine and refused by the next.
func Confine(limits Limits, runtime string, facts engine.Facts) (c Confinement, unenforced []string) {
	c = Confinement{Limits: limits.WithDefaults(), Runtime: runtime, Sharing: facts.Sharing()}
	can := facts.Limits
	if !can.Memory {
		c.Limits.Memory = 0
		unenforced = append(unenforced, "the memory limit")
	} else if !can.Swap {
		c.NoSwapLimit = true
		unenforced = append(unenforced, "the swap limit")
	}
	if !can.Pids {
		c.Limits.Pids = 0
		unenforced = append(unenforced, "the pids limit")
	}
	if !can.CPUShares {
		c.Limits.CPUShares = 0
		unenforced = append(unenforced, "CPU shares")
	}
	if !can.CPUs && c.Limits.CPUs != 0 {
		c.Limits.CPUs = 0
		unenforced = append(unenforced, "the CPU limit")
	}
	if !facts.Seccomp {
		unenforced = append(unenforced, "a seccomp profile")
	}
	return c, unenforced
}
