package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
)

// Create makes the container, and its own network if it has one, and returns its id.
func (e *Engine) Create(ctx context.Context, r Request) (string, error) {
	if r.Container.OwnNetwork {
		return e.createConnected(ctx, r)
	}
	return e.createContainer(ctx, r)
}

// createContainer has no deadline, since rootless Podman may have a whole image to copy.
func (e *Engine) createContainer(ctx context.Context, r Request) (string, error) {
	facts, err := e.Client.Facts(ctx)
	if err != nil {
		return "", fault.Engine("create the box", err)
	}
	config, host := e.render(r)
	fileMounts, toCopy, err := e.mountFiles(r, facts)
	if err != nil {
		return "", err
	}
	resolvers, err := e.mountResolvers(ctx, r.Container, facts)
	if err != nil {
		return "", err
	}
	host.Mounts = slices.Concat(host.Mounts, fileMounts, resolvers)
	if err := e.skipNetworkSetup(r.Container, facts, config, host); err != nil {
		return "", err
	}
	if e.Client.Podman() {
		if err := e.respellForPodman(host); err != nil {
			return "", err
		}
	}
	// An abandoned call could make the container after the clean-up had missed it.
	ctx, cancel := WithGracePeriod(ctx, StopGrace)
	defer cancel()
	if host.UsernsMode == engine.KeepID {
		slow := time.AfterFunc(3*time.Second, func() {
			e.Warn("waiting for Podman, which copies a new image once to give it your uid")
		})
		defer slow.Stop()
	}
	created, err := e.Client.ContainerCreate(ctx, client.ContainerCreateOptions{Name: r.Name, Config: config, HostConfig: host})
	switch problem := facts.MountProblem(err); {
	case err == nil:
	case problem != nil:
		return "", fault.Invalid("%w", problem)
	case errdefs.IsNotFound(err):
		return "", noImage(r.Container.Image, err)
	case strings.Contains(err.Error(), "that name is already in use"):
		// Only the latest Podman gives this its own status.
		return "", fault.Of(fault.ErrConflict, "create the box: %w", err)
	default:
		return "", fault.Engine("create the box", err)
	}
	if err := e.copyFiles(ctx, created.ID, toCopy, r.Payload.Files); err != nil {
		return "", errors.Join(err, e.Remove(ctx, created.ID))
	}
	for _, warning := range r.Payload.Warnings {
		e.Warn("%s", warning)
	}
	for _, warning := range created.Warnings {
		e.Warn("%s", warning)
	}
	return created.ID, nil
}

// Start starts a container that has been created.
func (e *Engine) Start(ctx context.Context, id string) error {
	return retryMounts(func() error { return e.startOnce(ctx, id) })
}

// outsideRootfs is how Docker Desktop fails a mount inside a shared folder,
// after which that mount works.
const outsideRootfs = "is outside of rootfs"

// retryMounts repeats a start for as long as it gets past another such mount.
func retryMounts(start func() error) error {
	const maxTries = 64
	for tries, last := 1, ""; ; tries++ {
		err := start()
		if err == nil || !strings.Contains(err.Error(), outsideRootfs) {
			return err
		}
		if err.Error() == last || tries == maxTries {
			return fmt.Errorf("the engine cannot mount a file inside a shared folder; update Docker Desktop, or choose gRPC FUSE for file sharing under Settings, General (%w)", err)
		}
		last = err.Error()
	}
}

// startOnce starts a container, and adds the fix to the failures that have one.
func (e *Engine) startOnce(ctx context.Context, id string) error {
	_, err := e.Client.ContainerStart(ctx, id, client.ContainerStartOptions{})
	if err == nil {
		return nil
	}
	switch message := err.Error(); {
	case strings.Contains(message, "port is already allocated"), strings.Contains(message, "address already in use"):
		return fault.Of(fault.ErrConflict, "a port of the host is taken; publish on another, as in %s (%w)", fault.Field("Spec.Ports").Is("8001:8000"), err)
	case strings.Contains(message, "ounts denied"):
		return fault.Invalid("Docker Desktop does not share a folder that the box needs; add it under Settings, Resources, File sharing (%w)", err)
	}
	return fault.Engine("start the box", err)
}

// Remove removes a container with its unnamed volumes, running or not.
func (e *Engine) Remove(ctx context.Context, container string) error {
	ctx, cancel := CleanupContext(ctx)
	defer cancel()
	if e.Client.Podman() {
		// Podman's forced removal first waits ten seconds for a polite stop.
		_, _ = e.Client.ContainerKill(ctx, container, client.ContainerKillOptions{})
	}
	_, err := e.Client.ContainerRemove(ctx, container, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return nil
	}
	if err != nil && ctx.Err() != nil {
		return fault.Of(fault.ErrUnavailable, "%s did not remove the container %.25s in time; restart the engine", e.Client, container)
	}
	return fault.Engine(fmt.Sprintf("remove the container %.25s", container), err)
}
