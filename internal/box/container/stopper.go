package container

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/afterkill"
	"boxbuild/internal/engine"
	"boxbuild/internal/wait"
)

// stopperName is the process that kills the box of a killed run, since nobody would hide new secret
// files from that box. The next command removes the container, and reports what the box did.
const stopperName = "boxbuild-stopper"

func init() {
	afterkill.Become(stopperName, func(arguments []string) {
		if len(arguments) == 2 {
			stopOrphan(arguments[0], arguments[1])
		}
	})
}

// stopIfKilled kills a container if this process dies before it calls cancel.
func (e *Engine) stopIfKilled(id string) (cancel func(), err error) {
	if cancel, err = afterkill.Start(stopperName, e.Client.Host(), id); err != nil {
		return nil, fmt.Errorf("cannot start the %s process: %w", stopperName, err)
	}
	return cancel, nil
}

func stopOrphan(host, id string) {
	ctx, cancel := context.WithTimeout(context.Background(), CleanupTimeout)
	defer cancel()
	c, err := engine.ConnectTo(ctx, host)
	if err != nil {
		return
	}
	// The engine may still be starting the container, so only one that has ended is safe.
	for {
		_, _ = c.ContainerKill(ctx, id, client.ContainerKillOptions{})
		found, err := c.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		state := found.Container.State
		if errdefs.IsNotFound(err) || state != nil && state.Status == container.StateExited || !wait.For(ctx, 100*time.Millisecond) {
			return
		}
	}
}
