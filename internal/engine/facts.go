package engine

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/platforms"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"
)

// Host is the engine's address as the user would write it.
func (c *Client) Host() string { return c.endpoint.host }

// String names the engine for a message, such as "Docker at unix:///run/docker.sock".
func (c *Client) String() string { return c.name() + " at " + c.Host() }

func (c *Client) name() string {
	if c.Podman() {
		return "Podman"
	}
	return "Docker"
}

// Origin names the setting that chose this engine, such as "DOCKER_HOST".
func (c *Client) Origin() string { return c.endpoint.origin }

// Podman reports whether the engine is Podman. It makes no call.
func (c *Client) Podman() bool { return c.podman.Load() }

// Remote reports whether the engine is on another machine, and so cannot mount
// this one's folders. It makes no call. An engine in a local VM is not remote:
// it listens on a socket or on loopback, and shares the user's folders.
func (c *Client) Remote() bool {
	if strings.HasPrefix(c.endpoint.host, "unix://") {
		return false
	}
	u, err := url.Parse(c.endpoint.host)
	if err != nil {
		return true
	}
	return u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()
}

// Platform is the engine's own platform, such as "linux/amd64". It makes no
// call for an engine at a usual socket on Linux, which runs on this processor,
// and otherwise that of [Client.Facts].
func (c *Client) Platform(ctx context.Context) (string, error) {
	if c.endpoint.usual && runtime.GOOS == "linux" {
		return "linux/" + runtime.GOARCH, nil
	}
	facts, err := c.Facts(ctx)
	if err != nil {
		return "", err
	}
	return "linux/" + platforms.Normalize(platforms.Platform{Architecture: facts.Architecture}).Architecture, nil
}

// Facts is what the engine's /info reports.
type Facts struct {
	Name            string // "Docker" or "Podman"
	Version         string
	Architecture    string // as uname or Go spells it
	Rootless        bool   // the engine runs as an ordinary user, who is root in its containers
	UserNSRemap     bool   // Docker's --userns-remap shifts every uid
	Desktop         bool   // Docker Desktop, whose VM translates the owners of shared files
	Snap            bool   // Docker from snap
	OwnFiles        bool   // the engine has its own file system, as in a VM, and shares only parts of this one
	ContainerdStore bool
	AppArmor        bool
	SELinux         bool
	Seccomp         bool
	CgroupVersion   string // "1" or "2"
	CPUs            int
	Memory          int64  // bytes
	RootDir         string // where images and volumes live, on the engine's machine
	Limits          Limits
	Runtimes        []string // the OCI runtimes that a container can ask for
	DefaultRuntime  string
	AddressPools    []netip.Prefix // where its networks' addresses come from, if its configuration says so
	KernelRuntimes  []string       // those of Runtimes that give each container a kernel
}

// Limits says which limits the engine enforces. It drops the others, often
// silently.
type Limits struct {
	Memory, Swap, Pids, CPUs, CPUShares bool
}

// Facts asks the engine once. That takes Docker some 15 ms and Podman far
// longer, so a caller in a hurry starts it in a goroutine and calls it again
// when it needs the answer.
func (c *Client) Facts(ctx context.Context) (Facts, error) {
	return c.facts.get(func() (Facts, error) { return c.askFacts(ctx) })
}

func (c *Client) askFacts(ctx context.Context) (Facts, error) {
	res, err := c.Info(ctx, client.InfoOptions{})
	if err != nil {
		return Facts{}, fmt.Errorf("ask the engine at %s about itself: %w", c.Host(), err)
	}
	facts := factsOf(res.Info, c.Podman())
	if c.Podman() && facts.CgroupVersion == "2" {
		// Behind a proxy that hides Podman's own API, only the limits in /info are known.
		if limits, err := c.podmanLimits(ctx); err == nil {
			facts.Limits = limits
		}
	}
	return facts, ctx.Err()
}

func factsOf(info system.Info, podman bool) Facts {
	has := func(option string) bool {
		return slices.ContainsFunc(info.SecurityOptions, func(o string) bool {
			name, _, _ := strings.Cut(o, ",")
			return name == "name="+option
		})
	}
	f := Facts{
		Name:            "Docker",
		Version:         info.ServerVersion,
		Architecture:    info.Architecture,
		Rootless:        has("rootless"),
		UserNSRemap:     has("userns"),
		Desktop:         strings.Contains(info.OperatingSystem, "Docker Desktop"),
		Snap:            strings.HasPrefix(info.DockerRootDir, "/var/snap/docker/"),
		AppArmor:        has("apparmor"),
		ContainerdStore: slices.Contains(info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}),
		SELinux:         has("selinux"),
		Seccomp:         has("seccomp") && !slices.Contains(info.SecurityOptions, "name=seccomp,profile=unconfined"),
		CgroupVersion:   info.CgroupVersion,
		CPUs:            info.NCPU,
		Memory:          info.MemTotal,
		RootDir:         info.DockerRootDir,
		Runtimes:        runtimesOf(info, podman),
		DefaultRuntime:  info.DefaultRuntime,
		KernelRuntimes:  withOwnKernel(info),
		Limits: Limits{
			Memory: info.MemoryLimit, Swap: info.SwapLimit, Pids: info.PidsLimit,
			CPUs: info.CPUCfsQuota, CPUShares: info.CPUShares,
		},
	}
	f.OwnFiles = f.Snap || f.Desktop || !onThisMachine(info)
	for _, pool := range info.DefaultAddressPools {
		f.AddressPools = append(f.AddressPools, pool.Base)
	}
	if podman {
		f.Name = "Podman"
	}
	// Without cgroup v2 an ordinary user can set no limit, whatever the kernel offers.
	if info.CgroupDriver == "none" || f.Rootless && f.CgroupVersion != "2" {
		f.Limits = Limits{}
	}
	return f
}

func onThisMachine(info system.Info) bool {
	var machine unix.Utsname
	return unix.Uname(&machine) == nil &&
		info.KernelVersion == unix.ByteSliceToString(machine.Release[:]) && info.Name == unix.ByteSliceToString(machine.Nodename[:])
}

// Podman reports whether the engine is Podman.
func (f Facts) Podman() bool { return f.Name == "Podman" }

// Sharing is what a container needs for the owners of mounted files to mean the same on each kind of engine.
type Sharing struct {
	// UserNamespace is in the engine's spelling. Empty means its default.
	UserNamespace string `json:"userNamespace,omitempty"`
	// NoSELinuxLabel is set because the policy lets no container into a home folder. The
	// alternative is to relabel the user's project permanently, and so open it to every container.
	NoSELinuxLabel bool `json:"noSELinuxLabel,omitempty"`
}

// Sharing returns this engine's.
func (f Facts) Sharing() Sharing {
	s := Sharing{NoSELinuxLabel: f.SELinux}
	switch {
	case f.Podman() && f.Rootless:
		// Otherwise the user's files would be root's in the box.
		s.UserNamespace = KeepID
	case f.UserNSRemap:
		// Otherwise they would be nobody's.
		s.UserNamespace = "host"
	}
	return s
}

// Apply adds s to a container's configuration.
func (s Sharing) Apply(host *container.HostConfig) {
	host.UsernsMode = container.UsernsMode(s.UserNamespace)
	if s.NoSELinuxLabel {
		host.SecurityOpt = append(host.SecurityOpt, "label=disable")
	}
}

// lazy remembers the first success. A failure is not remembered, because it may
// be only one caller's cancelled context.
type lazy[T any] struct {
	mu    sync.Mutex
	known bool
	value T
}

func (l *lazy[T]) get(load func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.known {
		l.value, err = load()
		l.known = err == nil
	}
	return l.value, err
}
