package builder

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	moby "github.com/moby/moby/client"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// pinnedImage is of the same version as go.mod's BuildKit. A test checks that.
const pinnedImage = "docker.io/moby/buildkit:v0.35.1@sha256:baf6138eb8c37644800c7c913fba051e840ebb9ba13eaf92d92ef9a1712d0b4c"

// label marks a builder's container and its cache volume. Its value is the image.
const label = "boxbuild.builder"

// cgroupsLabel marks a builder's container that starts with [mountCgroups].
const cgroupsLabel = "boxbuild.builder.cgroups"

const (
	startTimeout = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// A containerBuilder is buildkitd in a container that outlives the build, beside a
// cache volume of the same name.
type containerBuilder struct {
	eng         *engine.Client
	opts        Options
	image, name string
	// mayLackCgroups says that the engine may mount none in the container.
	mayLackCgroups bool
	// refused is the engine's error from running it privileged, if any.
	refused error
	// started is whether this process has seen it start.
	started bool
	// madeVolume is whether the cache is new, and so can be removed after a failure.
	madeVolume bool
}

func newContainerBuilder(eng *engine.Client, opts Options) *containerBuilder {
	image := cmp.Or(opts.Image, pinnedImage)
	// One cache can serve one daemon only, so each image has its own.
	hash := sha256.Sum256([]byte(image))
	return &containerBuilder{eng: eng, opts: opts, image: image, name: fmt.Sprintf("boxbuild-buildkit-%x", hash[:4])}
}

func findContainer(ctx context.Context, eng *engine.Client, opts Options) (*Builder, error) {
	b := newContainerBuilder(eng, opts)
	found, err := eng.ContainerInspect(ctx, b.name, moby.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) || err == nil && !found.Container.State.Running {
		return nil, fmt.Errorf("%w of %s", ErrNotStarted, b.image)
	}
	if err != nil {
		return nil, err
	}
	return b.dial(ctx, found.Container.ID)
}

// startContainer takes no lock, because other clients may be on other machines. The
// container's name is the lock: each client takes the next step, and checks again
// if another was faster.
func startContainer(ctx context.Context, eng *engine.Client, opts Options) (*Builder, error) {
	b := newContainerBuilder(eng, opts)
	facts, err := eng.Facts(ctx)
	if err != nil {
		return nil, err
	}
	b.mayLackCgroups = facts.Rootless && !facts.Podman()
	entrypoint, err := b.pull(ctx)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(startTimeout)
	for {
		builder, err := b.step(ctx, entrypoint)
		wait, again := errors.AsType[retryError](err)
		switch {
		case err == nil:
			return builder, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !again:
			if b.madeVolume {
				// The engine refuses if a container still uses it.
				_, _ = eng.VolumeRemove(ctx, b.name, moby.VolumeRemoveOptions{})
			}
			return nil, fault.Errorf("cannot run a builder from %s (another buildkitd can be named with %s): %w", b.image, addrSetting, err)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the builder in the container %s did not answer within %s; remove the container and try again: %w", b.name, startTimeout, wait.error)
		}
		time.Sleep(pollInterval)
	}
}

// retryError is an error after which the step is retried.
type retryError struct{ error }

var errStarting = errors.New("it is starting")

func (b *containerBuilder) step(ctx context.Context, entrypoint []string) (*Builder, error) {
	found, err := b.eng.ContainerInspect(ctx, b.name, moby.ContainerInspectOptions{})
	if errdefs.IsNotFound(err) {
		return nil, b.create(ctx, entrypoint)
	}
	if err != nil {
		return nil, err
	}
	c := found.Container
	switch {
	case c.Config.Labels[label] != b.image:
		return nil, fmt.Errorf("a container named %s exists that boxbuild did not make; rename it", b.name)
	case c.State.Paused:
		return nil, fmt.Errorf("the container %s is paused; unpause it", b.name)
	case b.mayLackCgroups && c.Config.Labels[cgroupsLabel] == "":
		// An earlier release made it. It would answer, and might run no step. Its cache stays.
		_, err := b.eng.ContainerRemove(ctx, c.ID, moby.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		return nil, retryError{cmp.Or(err, errStarting)}
	case c.State.Running:
		b.started = true
		builder, err := b.dial(ctx, c.ID)
		if err != nil && !errors.Is(err, errTooOld) && !errors.Is(err, errNoBuildctl) {
			err = retryError{err}
		}
		return builder, err
	case c.State.Status == container.StateRemoving:
		return nil, retryError{errStarting}
	case b.started && c.State.Status == container.StateExited:
		return nil, b.failed(ctx, c, fmt.Errorf("buildkitd exited with code %d: %s", c.State.ExitCode, b.logTail(ctx, c.ID)))
	}

	_, err = b.eng.ContainerStart(ctx, c.ID, moby.ContainerStartOptions{})
	switch {
	case err == nil:
		b.started = true
		return nil, retryError{errStarting}
	case ctx.Err() != nil, errdefs.IsNotFound(err), errdefs.IsConflict(err):
		return nil, retryError{err}
	}
	// Podman reports a concurrent start as an error of no particular kind.
	if now, _ := b.eng.ContainerInspect(ctx, c.ID, moby.ContainerInspectOptions{}); now.Container.State == nil || now.Container.State.Running {
		return nil, retryError{err}
	}
	return nil, b.failed(ctx, c, err)
}

// failed removes a container that cannot run, by its id so that another client's
// newer one is safe. If it was privileged, there is another way to try.
func (b *containerBuilder) failed(ctx context.Context, c container.InspectResponse, cause error) error {
	_, _ = b.eng.ContainerRemove(ctx, c.ID, moby.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if !c.HostConfig.Privileged {
		return cause
	}
	b.refused, b.started = cause, false
	return retryError{cause}
}

// pull fetches the image unless the engine has it, and returns its entrypoint.
func (b *containerBuilder) pull(ctx context.Context) ([]string, error) {
	image, err := b.eng.ImageInspect(ctx, b.image)
	if errdefs.IsNotFound(err) {
		b.opts.notify("Pulling the builder's image, %s", b.image)
		if err = b.eng.Pull(ctx, b.image, nil); err == nil {
			image, err = b.eng.ImageInspect(ctx, b.image)
		}
	}
	if err != nil {
		return nil, fault.Errorf("cannot get the builder's image (name a copy with %s, or a buildkitd with %s): %w", fault.Field("Builder.Image"), addrSetting, err)
	}
	if image.Config == nil || len(image.Config.Entrypoint) == 0 {
		return []string{"buildkitd"}, nil
	}
	return image.Config.Entrypoint, nil
}

func (b *containerBuilder) create(ctx context.Context, entrypoint []string) error {
	labels := map[string]string{label: b.image}
	// Podman would drop the labels of a volume that a mount creates.
	if _, err := b.eng.VolumeInspect(ctx, b.name, moby.VolumeInspectOptions{}); errdefs.IsNotFound(err) {
		if _, err := b.eng.VolumeCreate(ctx, moby.VolumeCreateOptions{Name: b.name, Labels: labels}); err != nil {
			return retryError{err} // Podman fails the slower of two concurrent creates
		}
		b.madeVolume = true
	}
	config := &container.Config{
		Image: b.image, Labels: labels, Entrypoint: entrypoint,
		Cmd: []string{"--containerd-worker=false", "--oci-worker-net=host"},
	}
	host := &container.HostConfig{
		Privileged: true,
		// No build step has a network. The daemon needs one for registries, and
		// should see the same ones as the engine, those on its loopback included.
		NetworkMode: "host",
		Mounts:      []mount.Mount{{Type: mount.TypeVolume, Source: b.name, Target: "/var/lib/buildkit"}},
	}
	if !b.eng.Podman() {
		host.UsernsMode = "host" // for a daemon with --userns-remap
	}
	if b.mayLackCgroups {
		// An ordinary user can mount cgroups only in a namespace of its own.
		host.CgroupnsMode = container.CgroupnsModePrivate
		labels[cgroupsLabel] = "1"
		runFirst(config, mountCgroups)
	}
	how := "privileged"
	if b.refused != nil {
		how = "with SYS_ADMIN and NET_ADMIN, since the engine cannot run it privileged"
		b.unprivileged(config, host)
	}

	_, err := b.eng.ContainerCreate(ctx, moby.ContainerCreateOptions{Name: b.name, Config: config, HostConfig: host})
	switch {
	case err == nil:
		b.opts.notify("Starting the builder in the container %s, %s", b.name, how)
		return retryError{errStarting}
	case errdefs.IsConflict(err), strings.Contains(err.Error(), "already in use"): // Podman answers 500
		return retryError{err}
	case b.refused == nil:
		b.refused = err
		return retryError{err}
	}
	return err
}

// runFirst puts a shell script in front of a container's entrypoint.
func runFirst(config *container.Config, script string) {
	config.Entrypoint = slices.Concat([]string{"sh", "-c", script + "\nexec \"$@\"", "sh"}, config.Entrypoint)
}

// mountCgroups is for rootless Docker, which since 29.5 mounts nothing under /sys in a container with
// the host's network. 29.7 keeps the cgroups, but only on cgroup v2. runc runs no step without that
// mount. It sets no limit there, so version 2 will do on any host.
const mountCgroups = `grep -qE ' cgroup2? ' /proc/mounts || { mkdir -p /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup; }`

// writableCgroups undoes what the engine does to a container that is not
// privileged, because runc makes a cgroup for each build step.
const writableCgroups = `while read -r _ path kind _; do
	case $kind in cgroup | cgroup2) mount -o remount,bind,rw,nosuid,nodev,noexec "$path" ;; esac
done </proc/mounts`

// unprivileged grants only what buildkitd needs to mount snapshots and run runc.
func (b *containerBuilder) unprivileged(config *container.Config, host *container.HostConfig) {
	host.Privileged = false
	host.CapAdd = []string{"SYS_ADMIN", "NET_ADMIN"}
	host.SecurityOpt = []string{"seccomp=unconfined", "apparmor=unconfined", "label=disable"}
	if b.eng.Podman() {
		// Docker grants these three to every container, and BuildKit to every step.
		host.CapAdd = append(host.CapAdd, "MKNOD", "NET_RAW", "AUDIT_WRITE")
		host.SecurityOpt = append(host.SecurityOpt, "unmask=ALL")
	} else {
		host.MaskedPaths, host.ReadonlyPaths = []string{}, []string{}
	}
	runFirst(config, writableCgroups)
}
