package detached

import (
	"context"
	"errors"
	"os"
	"time"

	api "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/box/container"
	"boxbuild/internal/engine"
	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

// AwaitEnd waits for the container to end, and then returns [container.ErrEnded]. It keeps
// waiting across an engine restart, unless the file witness has been deleted too.
func AwaitEnd(ctx context.Context, c *engine.Client, id, witness string) error {
	for {
		waiting := c.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: api.WaitConditionNotRunning})
		for waits := true; waits; {
			select {
			case <-waiting.Result:
				return container.ErrEnded
			case err := <-waiting.Error:
				waits = false
				if errors.Is(fault.Engine("wait", err), fault.ErrNotFound) {
					return container.ErrEnded
				}
			case <-time.After(time.Second):
			}
			if _, err := os.Stat(witness); err != nil {
				return err
			}
		}
		if !wait.For(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
}

// Kill kills a container repeatedly, until running ends.
func Kill(running context.Context, c *engine.Client, id string) {
	for range wait.Tries(running, time.Second) {
		_, _ = c.ContainerKill(running, id, client.ContainerKillOptions{})
	}
}
