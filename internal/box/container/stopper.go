package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"boxbuild/internal/afterkill"
	"boxbuild/internal/engine"
	"boxbuild/internal/wait"
)

// stopperName is the process that kills the box of a killed run or keeper, since nobody would hide new secret
// files from that box. The next command reports what the box did. The name lacks "boxbuild", so that
// whoever kills every process of that name spares this one.
const stopperName = "box-stopper"

// KeeperKilled is why a box that outlives its commands was stopped.
const KeeperKilled = "its keeper was killed"

type stopperJob struct{ Engine, Container, Note string }

func init() { afterkill.Become(stopperName, stopOrphan) }

// StopIfKilled kills a container if this process ends before it calls cancel. If
// note is not "", that file first gets [KeeperKilled].
func (e *Engine) StopIfKilled(id, note string) (cancel func(), err error) {
	if cancel, err = afterkill.Start(stopperName, stopperJob{e.Client.Host(), id, note}); err != nil {
		return nil, fmt.Errorf("cannot start the %s process: %w", stopperName, err)
	}
	return cancel, nil
}

func stopOrphan(job stopperJob) {
	if job.Note != "" {
		// The box must end even if the disk is full. A state folder that was deleted is not made again.
		_ = os.Mkdir(filepath.Dir(job.Note), 0o700)
		_ = os.WriteFile(job.Note, []byte(KeeperKilled), 0o600)
	}
	ctx, cancel := context.WithTimeout(context.Background(), CleanupTimeout)
	defer cancel()
	c, err := engine.ConnectTo(ctx, job.Engine)
	if err != nil {
		return
	}
	// The engine may still be starting the container, so only one that has ended is safe.
	for {
		_, _ = c.ContainerKill(ctx, job.Container, client.ContainerKillOptions{})
		found, err := c.ContainerInspect(ctx, job.Container, client.ContainerInspectOptions{})
		state := found.Container.State
		if errdefs.IsNotFound(err) || state != nil && state.Status == container.StateExited || !wait.For(ctx, 100*time.Millisecond) {
			return
		}
	}
}
