package container

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/keeper"
	"boxbuild/internal/box/listing"
	boxmounts "boxbuild/internal/box/mounts"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// A Folder is a folder of the host that the box can write to. Its Host comes from ResolveFolder.
type Folder = boxmounts.Mount

// A Blueprint is a container that has yet to be created: the one definition of a box.
type Blueprint struct {
	Spec   Spec
	Config *api.Config
	Host   *api.HostConfig
	// Agent is the one that the image names.
	Agent agent.Agent
	// Mounts are the host's folders, by their real paths: the main ones, then the spec's.
	Mounts []Mount
	// Hidden lists what the box finds empty, by its paths there.
	Hidden []string
	// Warnings wait until the container exists, so that a caller who builds a
	// missing image and tries again hears them once.
	Warnings []string

	// private lists the folders that the box has its own of, by their paths there.
	private []string
	hiding  hiding
	walks   listing.Source
	// These are a run's, and nil if it has no folder of the host.
	keeper *keeper.Keeper
	guard  *gitguard.Guard
	// unchanged, once the box has stopped, reports whether the folders are as in its checkpoint.
	unchanged func() bool

	// entry is a run's in the history. started says that its box may have, and ended when that was seen to end.
	entry   *history.Entry
	started bool
	ended   time.Time

	imageDigest string
	user        user
	facts       engine.Facts
	podman      bool
	remote      bool
	// copied has the files that Create copies in, by their paths in the box.
	copied map[string][]byte
	egress *egress
	// services are a run's, and nil if it has none.
	services *Services
}

// Blueprint turns a spec into a container's configuration. The caller adds the
// command, its labels, the state volume and the git guard.
func (e *Engine) Blueprint(ctx context.Context, spec Spec, folders []Folder, gw Gateway) (*Blueprint, error) {
	if spec.Image == "" {
		return nil, fault.Invalid("no image was named")
	}
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if e.Client.Remote() && len(folders)+len(spec.Mounts) > 0 {
		return nil, fault.Invalid("the engine at %s (from %s) is on another machine, and cannot mount this one's folders; work on a private clone, with RunOptions.Clone, or choose a local engine",
			e.Client.Host(), e.Client.Origin())
	}
	// Asked meanwhile, so that it costs a run no time.
	inspected := sync.OnceValues(func() (image, error) { return e.inspectImage(ctx, spec.Image) })
	go func() { _, _ = inspected() }()
	spec, err := Restrict(e.StateDir, spec, append(boxmounts.Folders(folders).Sources(), spec.projects.cloned...), len(spec.projects.cloned) > 0)
	if err != nil {
		return nil, err
	}
	facts, err := e.Client.Facts(ctx)
	if err != nil {
		return nil, fault.Engine("prepare the box", err)
	}
	if problem := cmp.Or(facts.Problem(), facts.RuntimeProblem(spec.Runtime)); problem != nil {
		return nil, fault.Invalid("%w", problem)
	}
	if len(spec.Services) > 0 && facts.OwnKernel(spec.Runtime) {
		return nil, fault.Invalid("under the runtime %s a service cannot share the box's localhost; leave the services out with Spec.Services=nil, and start the server in the box",
			cmp.Or(spec.Runtime, facts.DefaultRuntime))
	}
	b := newBlueprint(spec, e.Isolation(spec.Limits), facts)
	// A second try with this spec, as after a build, walks again.
	b.walks = spec.projects.walks.Take()
	b.Warnings = slices.Clone(spec.projects.notes)
	b.podman, b.remote = e.Client.Podman(), e.Client.Remote()
	// Podman adds the name by itself, and refuses this entry on a host that is offline.
	if !spec.Network.Closed() && !b.podman {
		b.Host.ExtraHosts = []string{"host.docker.internal:host-gateway"}
	}
	facts.Adapt(b.Host)
	if dropped := b.dropUnenforced(facts); len(dropped) > 0 {
		b.Warnings = append(b.Warnings, "this engine cannot enforce "+strings.Join(dropped, ", ")+"; 'boxbuild doctor' tells how to change that")
	}
	if err := b.chooseUser(facts, folders); err != nil {
		return nil, err
	}
	// The error waits, so that what is wrong with the request is told before an image is built for it.
	image, imageErr := inspected()
	b.Agent, b.imageDigest = image.agent, image.digest
	if err := e.mountFolders(b, folders); err != nil {
		return nil, err
	}
	if err := e.joinNetwork(ctx, b); err != nil {
		return nil, err
	}
	if err := e.publishPorts(ctx, b); err != nil {
		return nil, err
	}
	if err := e.checkSharing(ctx, b, Writable(b.Mounts)); err != nil {
		return nil, err
	}
	if imageErr != nil {
		return nil, imageErr
	}
	b.egress, err = b.applyNetwork(gw)
	return b, err
}

func newBlueprint(spec Spec, host *api.HostConfig, facts engine.Facts) *Blueprint {
	host.Runtime = spec.Runtime
	return &Blueprint{Spec: spec, Host: host, facts: facts, Config: &api.Config{
		Image: spec.Image, Hostname: "box", Env: environ(spec.Env), WorkingDir: contract.Workspace, Labels: map[string]string{},
	}}
}

// MountState gives the box the volume for its history and caches. The engine
// makes the volume, with these labels, if it is missing.
func (b *Blueprint) MountState(volume string, labels map[string]string) {
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{
		Type: mount.TypeVolume, Source: volume, Target: contract.State,
		VolumeOptions: &mount.VolumeOptions{Labels: labels},
	})
}

func environ(env map[string]string) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(env)) {
		list = append(list, key+"="+env[key])
	}
	return list
}

// dropUnenforced takes out what this engine cannot enforce, and names it. Left
// in, it would be ignored in silence by one engine and refused by the next.
func (b *Blueprint) dropUnenforced(facts engine.Facts) (dropped []string) {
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
