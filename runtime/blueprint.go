package runtime

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// A folder is a folder of the host, mounted for the box to write to.
type folder struct {
	source string // from resolveFolder
	target string
}

// A blueprint is a container that has yet to be created.
type blueprint struct {
	Spec   Spec
	Config *container.Config
	Host   *container.HostConfig

	user   user
	podman bool
	hidden []string // the targets of the mounts that cover Spec.Hidden
	// warnings wait until the container exists, so that a caller who builds a
	// missing image and tries again hears them once.
	warnings []string
}

// blueprint turns a spec into a container's configuration. The caller adds the
// command, the labels and the state volume, and last calls applyNetwork.
func (e *Engine) blueprint(ctx context.Context, spec Spec, folders []folder) (*blueprint, error) {
	if spec.Image == "" {
		return nil, invalidf("no image was named")
	}
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if e.client.Remote() {
		return nil, invalidf("the engine at %s (from %s) is on another machine, and cannot mount this one's folders; run boxbuild there, or choose a local engine ('boxbuild image' works with either)",
			e.client.Host(), e.client.Origin())
	}
	facts, err := e.client.Facts(ctx)
	if err != nil {
		return nil, engineError("prepare the box", err)
	}
	b := &blueprint{
		Spec:   spec,
		Config: &container.Config{Image: spec.Image, Hostname: "box", WorkingDir: workspacePath, Labels: map[string]string{}},
		Host:   isolation(spec.Limits),
		podman: e.client.Podman(),
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Env)) {
		b.Config.Env = append(b.Config.Env, key+"="+spec.Env[key])
	}
	// Podman adds the name by itself, and refuses this entry on a host that is offline.
	if !spec.Network.closed() && !b.podman {
		b.Host.ExtraHosts = []string{"host.docker.internal:host-gateway"}
	}
	b.adapt(facts)
	b.publish(spec.Ports)
	if dropped := b.dropUnenforced(facts); len(dropped) > 0 {
		b.warnings = append(b.warnings, "this engine cannot enforce "+strings.Join(dropped, ", ")+"; 'boxbuild doctor' tells how to change that")
	}
	if err := b.chooseUser(facts, folders); err != nil {
		return nil, err
	}
	if err := e.mountFolders(b, folders); err != nil {
		return nil, err
	}
	return b, nil
}

// mountState gives the box the volume for its history and caches. The engine
// makes the volume, with these labels, if it is missing.
func (b *blueprint) mountState(volume string, labels map[string]string) {
	b.Host.Mounts = append(b.Host.Mounts, mount.Mount{
		Type: mount.TypeVolume, Source: volume, Target: statePath,
		VolumeOptions: &mount.VolumeOptions{Labels: labels},
	})
}

// create makes the container and returns its id. It has no deadline, since
// rootless Podman may have a whole image to copy.
func (e *Engine) create(ctx context.Context, name string, b *blueprint) (string, error) {
	// An abandoned call could make the container after the clean-up had missed it.
	ctx, cancel := outlast(ctx, stopGrace)
	defer cancel()
	if b.podman {
		if err := e.respellForPodman(b.Host); err != nil {
			return "", err
		}
	}
	if b.Host.UsernsMode == keepID {
		slow := time.AfterFunc(3*time.Second, func() {
			e.warn("waiting for Podman, which copies a new image once to give it your uid")
		})
		defer slow.Stop()
	}
	created, err := e.client.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: b.Config, HostConfig: b.Host})
	if errdefs.IsNotFound(err) {
		return "", errorOf(ErrImageNotFound, "the engine has no image %s; 'boxbuild image' builds the box (%w)", b.Spec.Image, err)
	}
	if err != nil {
		return "", engineError("create the box", err)
	}
	for _, warning := range slices.Concat(b.warnings, created.Warnings) {
		e.warn("%s", warning)
	}
	return created.ID, nil
}

// start starts a container, and adds the fix to the failures that have one.
func (e *Engine) start(ctx context.Context, id string) error {
	_, err := e.client.ContainerStart(ctx, id, client.ContainerStartOptions{})
	if err == nil {
		return nil
	}
	switch words := err.Error(); {
	case strings.Contains(words, "port is already allocated"), strings.Contains(words, "address already in use"):
		return errorOf(ErrConflict, "a port of the host is taken; publish on another, as in -p 8001:8000 (%w)", err)
	case strings.Contains(words, "ounts denied"):
		return invalidf("Docker Desktop does not share a folder that the box needs; add it under Settings, Resources, File sharing (%w)", err)
	}
	return engineError("start the box", err)
}
