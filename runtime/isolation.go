package runtime

import (
	"fmt"

	"github.com/docker/go-units"
	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/box/contract"
)

// isolation is every flag that confines a box, for runs and sandboxes alike.
// What it leaves unsaid matters too: the engine's default seccomp and AppArmor
// profiles apply, and the box has no device, no socket and no namespace of the
// host. [engine.Facts.Adapt] adds the user namespace and the SELinux label.
// A [Port] is published on loopback unless it names an address.
func isolation(limits Limits) *api.HostConfig {
	limits = limits.WithDefaults()
	return &api.HostConfig{
		// Even uid 0 can then neither mount, nor chown, nor read others' files.
		CapDrop: []string{"ALL"},
		// A setuid program gains nothing.
		SecurityOpt: []string{"no-new-privileges"},
		// The tools stay what the pins say, for as long as the box runs.
		ReadonlyRootfs: true,
		// An init reaps orphans, and spares the command PID 1's deafness to signals.
		Init: new(true),
		// An engine can be configured to let other containers join this namespace.
		IpcMode: api.IPCModePrivate,
		// The box starts only when asked: a restart would come without its guards.
		RestartPolicy: api.RestartPolicy{Name: api.RestartPolicyDisabled},

		Resources: api.Resources{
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

		// /tmp counts as memory, so it is small.
		Tmpfs: tmpOf(smallTmp),
		// TMPDIR is on disk, for large builds. The volume has no name, so it is
		// removed with the container.
		Mounts: []mount.Mount{{Type: mount.TypeVolume, Target: contract.Scratch}},
	}
}

const smallTmp = 128 * units.MiB

// tmpOf returns a /tmp of some size. Engines make it noexec unless told otherwise, which stops no
// interpreter and breaks test suites.
func tmpOf(size int64) map[string]string {
	return map[string]string{"/tmp": fmt.Sprintf("rw,exec,nosuid,nodev,size=%dm,mode=1777", size/units.MiB)}
}
