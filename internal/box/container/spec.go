package container

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/box/service"
	"boxbuild/internal/fault"
	"boxbuild/internal/ignore"
	"boxbuild/internal/text"
)

// Spec says what a box is given. Only Image is required.
type Spec struct {
	// Image is the reference of an image that the engine holds.
	Image string
	// Env is added to the image's environment. GIT_USER_NAME and GIT_USER_EMAIL
	// become git's identity.
	Env map[string]string
	// User is UID[:GID], "box" or "root". The default is the owner of the mounted
	// folder. Root has no capabilities either.
	User    string
	Limits  Limits
	Ports   []Port
	Network Network
	// Runtime names one of the engine's OCI runtimes, such as gVisor's runsc, for the
	// box and its services. The default is the engine's.
	Runtime string
	// Services run beside the box, by their names.
	Services map[string]service.Service

	// WritableGit lets the box change the hooks and configuration of mounted git
	// repositories, which the host's git would run, and turns off the report of
	// such changes.
	WritableGit bool
	// Hidden names host files that the box finds empty and read-only, where they lie
	// inside a mounted folder, unless git has their content. Secret files that git does
	// not track, such as .env and private keys, are hidden without being named.
	Hidden []string
	// Hide does the same for what these gitignore patterns match in each mounted folder,
	// tracked or not. One that starts with "!" shows a file. A hidden folder shows its
	// files' names, and no more. More than 500 files are refused.
	Hide []string
	// HideUnder has further patterns, each list relative to a real folder of the host,
	// such as a project's root. That may lie inside a mounted folder, or above one.
	HideUnder map[string][]string
	// ReadOnly names host files and folders that the box can neither change nor
	// move, where they exist inside a mounted folder.
	ReadOnly []string
	// Expendable has gitignore patterns, relative to each mounted folder, for files that the box
	// may change or delete with no way back. All else has a checkpoint, or is read-only.
	Expendable []string
	// Private names folders that the box has its own of, kept with its state:
	// relative to the workspace or to each repository, or as "~/PATH". A venv that
	// the host made is private without being named.
	Private []string
	// Mounts are further folders of the host.
	Mounts []Mount
	// Certificates holds, in PEM, CA certificates to trust beside the image's own.
	Certificates []byte
	// TimeZone holds, as a TZif file, the zone that TZ in Env names, such as
	// Europe/Kiev. Without it the name must be one that the image knows.
	TimeZone []byte

	hostKeys hostenv.Keys
	projects projects
}

// Mount shows a folder of the host in the box. What cannot be a workspace is
// refused here too, and a writable one has the git guard.
type Mount struct {
	// Source may not hold, or lie in, another mounted folder.
	Source string `json:"source"`
	// Target is an absolute path that the box has no use for, such as /data.
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Limits bounds what a box can take from the host. A zero field has its default.
type Limits struct {
	// Memory is in bytes, with no swap beyond it. The default is 4 GiB.
	Memory int64 `json:"memory"`
	// CPUs caps processor time, in processors. The default is no cap.
	CPUs float64 `json:"cpus"`
	// CPUShares is the box's weight when processors are contended. The default is 1024.
	CPUShares int64 `json:"cpuShares"`
	// Pids counts processes and threads. The default is 1024.
	Pids int64 `json:"pids"`
}

// Port publishes a port of the box on the host.
type Port struct {
	// HostIP is the address to listen on. The default is 127.0.0.1.
	HostIP netip.Addr
	// Host and Box are the port's numbers there. Both are required.
	Host, Box uint16
	// UDP publishes that protocol in place of TCP. It needs NetworkOpen.
	UDP bool
}

// Most bounds are the kernel's and the engines', checked here for a better message.
const (
	minMemory    = 6 * units.MiB
	minCPUs      = 0.01
	maxCPUs      = 1 << 16
	minCPUShares = 2
	maxCPUShares = 1 << 18
	minPids      = 8 // the container runtime's own start-up takes several threads
	maxPids      = 1 << 22
	maxMounts    = 64
	maxReadOnly  = 500
	maxVariable  = 128*units.KiB - 1
	// The engine compares each variable with the others, and cannot be stopped at it.
	maxVariables = 10_000
)

var runtimeName = text.Regexp(`^[A-Za-z0-9][\w.-]{0,127}$`)

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	l.Memory = cmp.Or(l.Memory, 4*units.GiB)
	l.CPUShares = cmp.Or(l.CPUShares, 1024)
	l.Pids = cmp.Or(l.Pids, 1024)
	return l
}

func (l Limits) validate() error {
	l = l.WithDefaults()
	switch {
	case l.Memory < minMemory:
		return fault.Invalid("a memory limit of %d bytes is below the least, 6 MiB; write it with a unit, as in Limits.Memory=4g", l.Memory)
	case l.CPUs != 0 && (!(l.CPUs >= minCPUs) || l.CPUs > maxCPUs): // negated, to refuse NaN too
		return fault.Invalid("a limit of %v CPUs makes no sense; give Limits.CPUs a number from %v to the engine's count", l.CPUs, minCPUs)
	case l.CPUShares < minCPUShares || l.CPUShares > maxCPUShares:
		return fault.Invalid("%d CPU shares make no sense; give Limits.CPUShares a number from %d to %d", l.CPUShares, minCPUShares, maxCPUShares)
	case l.Pids < minPids || l.Pids > maxPids:
		return fault.Invalid("a limit of %d pids makes no sense; give Limits.Pids a number from %d to %d", l.Pids, minPids, maxPids)
	}
	return nil
}

func (p Port) address() netip.AddrPort {
	return netip.AddrPortFrom(cmp.Or(p.HostIP, netip.AddrFrom4([4]byte{127, 0, 0, 1})), p.Host)
}

func (p Port) protocol() string {
	if p.UDP {
		return "udp"
	}
	return "tcp"
}

// Validate reports what is wrong with s, as far as that can be told without an
// engine. It does not look at Image. The error matches [ErrInvalid].
func (s Spec) Validate() error {
	if s.User != "" {
		if _, err := parseUser(s.User); err != nil {
			return err
		}
	}
	if s.Runtime != "" && !runtimeName().MatchString(s.Runtime) {
		return fault.Invalid("%.140q is not a runtime's name, such as runsc; 'boxbuild doctor' lists the engine's", s.Runtime)
	}
	if len(s.Env) > maxVariables {
		return fault.Invalid("%d environment variables are over the limit of %d; pass only those that the box needs", len(s.Env), maxVariables)
	}
	for key, value := range s.Env {
		switch {
		case key == "" || strings.ContainsAny(key, "=\x00"):
			// The name is not shown: what follows an "=" in it may be a secret.
			return fault.Invalid(`the name of an environment variable is empty, or holds "=" or NUL`)
		case strings.Contains(value, "\x00"):
			return fault.Invalid("the value of %s holds a NUL byte, which no environment can carry", key)
		case len(key)+1+len(value) > maxVariable:
			return fault.Invalid("the value of %s is over Linux's limit of 128 KiB; put it in a file", key)
		}
	}
	if len(s.TimeZone) > 0 && !filepath.IsLocal(s.Env["TZ"]) {
		return fault.Invalid("a time zone's data needs its name in TZ, such as Europe/Kyiv")
	}
	published := map[string]bool{}
	for _, p := range s.Ports {
		if p.Host == 0 || p.Box == 0 {
			return fault.Invalid("cannot publish %d:%d: ports run from 1 to 65535", p.Host, p.Box)
		}
		where := fmt.Sprintf("%s/%s", p.address(), p.protocol())
		if published[where] {
			return fault.Invalid("%s is published twice", where)
		}
		published[where] = true
	}
	for _, patterns := range append(slices.Collect(maps.Values(s.HideUnder)), s.Hide) {
		if _, err := ignore.Parse(patterns); err != nil {
			return fault.Invalid("cannot hide files: %w", err)
		}
	}
	if _, err := ignore.Parse(s.Expendable); err != nil {
		return fault.Invalid("cannot tell what is expendable: %w", err)
	}
	if len(s.ReadOnly) > maxReadOnly {
		return fault.Invalid("%d read-only paths are over the limit of %d; name the folders that hold them", len(s.ReadOnly), maxReadOnly)
	}
	return cmp.Or(validateTargets(s.Mounts), validatePrivate(s.Private), s.Network.validate(), s.Limits.validate(), validateServices(s.Services))
}
