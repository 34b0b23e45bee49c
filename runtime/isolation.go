package runtime

import (
	"strconv"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"

	"boxbuild/internal/engine"
)

// What the image provides.
const (
	entrypoint       = "/usr/local/libexec/boxbuild/entrypoint"
	workspacePath    = "/workspace"
	statePath        = "/var/lib/box"
	scratchPath      = "/var/tmp"
	certificatesPath = "/usr/local/share/ca-certificates/boxbuild-host.crt"
)

// isolation is every flag that confines a box, for runs and sandboxes alike.
// What it leaves unsaid matters too: the engine's default seccomp and AppArmor
// profiles apply, and the box has no device, no socket and no namespace of the
// host.
func isolation(limits Limits) *container.HostConfig {
	limits = limits.withDefaults()
	return &container.HostConfig{
		// Even uid 0 can then neither mount, nor chown, nor read others' files.
		CapDrop: []string{"ALL"},
		// A setuid program gains nothing.
		SecurityOpt: []string{"no-new-privileges"},
		// The tools stay what the pins say, for as long as the box runs.
		ReadonlyRootfs: true,
		// An init reaps orphans, and spares the command PID 1's deafness to signals.
		Init: new(true),
		// An engine can be configured to let other containers join this namespace.
		IpcMode: container.IPCModePrivate,
		// The box starts only when asked: a restart would come without its guards.
		RestartPolicy: container.RestartPolicy{Name: container.RestartPolicyDisabled},

		Resources: container.Resources{
			// MemorySwap counts both, so a runaway is killed before the host thrashes.
			Memory:     limits.Memory,
			MemorySwap: limits.Memory,
			// A fork bomb stops here.
			PidsLimit: &limits.Pids,
			CPUShares: limits.CPUShares,
			NanoCPUs:  int64(limits.CPUs * 1e9),
		},
		// The default of 64 MiB is too little for multiprocessing and data loaders.
		ShmSize: 256 * units.MiB,

		// /tmp counts as memory, so it is small. Engines make it noexec unless told
		// otherwise, which stops no interpreter and breaks test suites.
		Tmpfs: map[string]string{"/tmp": "rw,exec,nosuid,nodev,size=128m,mode=1777"},
		// TMPDIR is on disk, for large builds. The volume has no name, so it is
		// removed with the container.
		Mounts: []mount.Mount{{Type: mount.TypeVolume, Target: scratchPath}},
	}
}

// adapt makes the flags mean the same on each kind of engine.
func (b *blueprint) adapt(facts engine.Facts) {
	switch {
	case b.podman && facts.Rootless:
		// Otherwise the user's files would be root's in the box.
		b.Host.UsernsMode = keepID
	case facts.UserNSRemap:
		// Otherwise they would be nobody's.
		b.Host.UsernsMode = "host"
	}
	if facts.SELinux {
		// The policy lets no container into a home folder. The other way out is to
		// relabel the user's project for good, and so open it to every container.
		b.Host.SecurityOpt = append(b.Host.SecurityOpt, "label=disable")
	}
}

// publish binds ports to loopback unless they name an address: a development
// server is not meant for the café's network.
func (b *blueprint) publish(ports []Port) {
	b.Config.ExposedPorts, b.Host.PortBindings = network.PortSet{}, network.PortMap{}
	for _, p := range ports {
		port, _ := network.PortFrom(p.Box, network.IPProtocol(p.protocol()))
		b.Config.ExposedPorts[port] = struct{}{}
		b.Host.PortBindings[port] = append(b.Host.PortBindings[port],
			network.PortBinding{HostIP: p.address().Addr(), HostPort: strconv.Itoa(int(p.Host))})
	}
}

// dropUnenforced takes out what this engine cannot enforce, and names it. Left
// in, it would be ignored in silence by one engine and refused by the next.
func (b *blueprint) dropUnenforced(facts engine.Facts) (dropped []string) {
	can, r := facts.Limits, &b.Host.Resources
	if !can.Memory {
		r.Memory, r.MemorySwap = 0, 0
		dropped = append(dropped, "the memory limit")
	} else if !can.Swap {
		r.MemorySwap = -1
		dropped = append(dropped, "the swap limit")
	}
	if !can.Pids {
		r.PidsLimit = nil
		dropped = append(dropped, "the pids limit")
	}
	if !can.CPUShares {
		r.CPUShares = 0
		dropped = append(dropped, "CPU shares")
	}
	if !can.CPUs && r.NanoCPUs != 0 {
		r.NanoCPUs = 0
		dropped = append(dropped, "the CPU limit")
	}
	if !facts.Seccomp {
		dropped = append(dropped, "a seccomp profile")
	}
	return dropped
}
