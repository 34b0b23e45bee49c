package runtime

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/docker/go-units"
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

	// WritableGit lets the box change the hooks and configuration of mounted git
	// repositories, which the host's git would run, and turns off the report of
	// such changes.
	WritableGit bool
	// Hidden names host files that the box finds empty and read-only, where they
	// lie inside a mounted folder.
	Hidden []string
	// Certificates holds, in PEM, authorities to trust beside the image's own.
	Certificates []byte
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

// The bounds are the kernel's and the engines', checked here for a better message.
const (
	minMemory    = 6 * units.MiB
	minCPUs      = 0.01
	maxCPUs      = 1 << 16
	minCPUShares = 2
	maxCPUShares = 1 << 18
	minPids      = 8 // the container runtime's own start-up takes several threads
	maxPids      = 1 << 22
	maxVariable  = 128*units.KiB - 1
)

func (l Limits) withDefaults() Limits {
	l.Memory = cmp.Or(l.Memory, 4*units.GiB)
	l.CPUShares = cmp.Or(l.CPUShares, 1024)
	l.Pids = cmp.Or(l.Pids, 1024)
	return l
}

func (l Limits) validate() error {
	l = l.withDefaults()
	switch {
	case l.Memory < minMemory:
		return invalidf("a memory limit of %d bytes is below the least, 6 MiB; write it with a unit, as in --memory 4g", l.Memory)
	case l.CPUs != 0 && (!(l.CPUs >= minCPUs) || l.CPUs > maxCPUs): // negated, to refuse NaN too
		return invalidf("a limit of %v CPUs makes no sense; give --cpus a number from %v to the engine's count", l.CPUs, minCPUs)
	case l.CPUShares < minCPUShares || l.CPUShares > maxCPUShares:
		return invalidf("%d CPU shares make no sense; give --cpu-shares a number from %d to %d", l.CPUShares, minCPUShares, maxCPUShares)
	case l.Pids < minPids || l.Pids > maxPids:
		return invalidf("a limit of %d pids makes no sense; give --pids-limit a number from %d to %d", l.Pids, minPids, maxPids)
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
	for key, value := range s.Env {
		switch {
		case key == "" || strings.ContainsAny(key, "=\x00"):
			// The name is not shown: what follows an "=" in it may be a secret.
			return invalidf(`the name of an environment variable is empty, or holds "=" or NUL`)
		case strings.Contains(value, "\x00"):
			return invalidf("the value of %s holds a NUL byte, which no environment can carry", key)
		case len(key)+1+len(value) > maxVariable:
			return invalidf("the value of %s is over Linux's limit of 128 KiB; put it in a file", key)
		}
	}
	published := map[string]bool{}
	for _, p := range s.Ports {
		if p.Host == 0 || p.Box == 0 {
			return invalidf("cannot publish %d:%d: ports run from 1 to 65535", p.Host, p.Box)
		}
		where := fmt.Sprintf("%s/%s", p.address(), p.protocol())
		if published[where] {
			return invalidf("%s is published twice", where)
		}
		published[where] = true
	}
	return cmp.Or(s.Network.validate(), s.Limits.validate())
}
