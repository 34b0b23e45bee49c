package engine

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/files"
)

// RunOnce runs a short command of boxbuild's own in a new container, and returns what it wrote to either stream.
func (c *Client) RunOnce(ctx context.Context, config *container.Config, host *container.HostConfig) (string, error) {
	const (
		maxOutput   = 4 << 20
		gracePeriod = 10 * time.Second
	)
	config.AttachStdout, config.AttachStderr = true, true
	host.AutoRemove, host.LogConfig = true, container.LogConfig{Type: "none"}
	// An abandoned call would leave a container that nothing removes.
	creating, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })()
	created, err := c.ContainerCreate(creating, client.ContainerCreateOptions{Config: config, HostConfig: host})
	if err != nil {
		return "", err
	}
	defer func() {
		// AutoRemove does not cover a container that never started.
		removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		_, _ = c.ContainerRemove(removing, created.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	}()
	attached, err := c.ContainerAttach(ctx, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return "", err
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	if _, err := c.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return "", err
	}
	var output strings.Builder
	if _, err := stdcopy.StdCopy(&output, &output, files.Limit(attached.Reader, maxOutput)); err != nil {
		return "", fmt.Errorf("read the container's output: %w", err)
	}
	return strings.TrimSpace(output.String()), nil
}
