package container

import (
	"context"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/wait"
)

// The pause before a restart doubles with each crash, until a service has run for longer than the longest.
const firstPause, longestPause = time.Second, 30 * time.Second

// KeepServices restarts each service of a box that crashes, until ctx ends. It warns of
// the restarts only then, since the box's command has the terminal.
func (e *Engine) KeepServices(ctx context.Context, box, owner string, names []string) {
	var work sync.WaitGroup
	defer work.Wait()
	for _, name := range names {
		work.Go(func() {
			if crash, restarted := e.KeepRunning(ctx, box, plan.ServiceName(owner, name)); restarted {
				ctx, cancel := CleanupContext(ctx)
				defer cancel()
				e.Warn("%v", e.serviceError(ctx, owner, name, fault.Messagef("%s, and was restarted", crash)))
			}
		})
	}
}

// KeepRunning restarts a service's container, which need not exist yet, and returns its last crash. An
// engine's restart policy would also restart one that ends with its box, and so lose its exit code.
func (e *Engine) KeepRunning(ctx context.Context, box, service string) (crash fault.Message, restarted bool) {
	for pause := firstPause; ; {
		began := time.Now()
		_, _ = e.wait(ctx, service) // The inspection says what has happened.
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		if !wait.For(ctx, pause) {
			return crash, restarted
		}
		found, err := e.Client.ContainerInspect(ctx, service, client.ContainerInspectOptions{})
		what, crashed := crashOf(found.Container)
		if err != nil || !crashed || !e.runs(ctx, box) {
			continue
		}
		pause = min(2*pause, longestPause)
		// The box may find the service, and end, before this call returns.
		starting, cancel := WithGracePeriod(ctx, StopGrace)
		if _, err := e.Client.ContainerStart(starting, found.Container.ID, client.ContainerStartOptions{}); err == nil {
			crash, restarted = what, true
		}
		cancel()
	}
}
