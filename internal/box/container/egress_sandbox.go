package container

import (
	"context"
	"slices"
	"sync"
	"time"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/toolchain"
	"boxbuild/internal/state"
	"boxbuild/internal/wait"
)

// summaryInterval is how much of its summary a gateway that is killed can lose.
const summaryInterval = time.Second

// ServeOptions describe the gateway of a container that another process may have made.
type ServeOptions struct {
	Gateway
	// StartedAt is the start of the container that it serves.
	StartedAt time.Time
	// AllowCommand starts the command that its refusals name.
	AllowCommand string
	// Progress, if set, is called with the summary so far whenever that has changed.
	Progress func(summary string)
}

// ServeGateway connects a running container until ctx ends or the container stops. It returns
// a summary of what it refused, and of the model's tokens.
func (e *Engine) ServeGateway(ctx context.Context, box Running, p *plan.Plan, opts ServeOptions) (summary string, err error) {
	served := &egress{plan: p.Network, settings: opts.Gateway, helper: p.Helper, startedAt: opts.StartedAt, allowCommand: opts.AllowCommand, progress: opts.Progress}
	served.ledger = gateway.FileLedger{Path: e.ledgerPath(box.Recorded), StartedAt: opts.StartedAt, Repair: "stop the sandbox and delete the file"}
	served.writable = p.Workspace.Folders.Writable().Sources()
	served.settings.Logins = slices.Concat(opts.Logins, toolchain.Logins(p.Network.Sources, served.writable))
	if err := served.open(e.Namer); err != nil {
		return "", err
	}
	defer served.close()
	err = served.serve(ctx, e, box.ID, box.Recorded)
	return served.summary(), err
}

func (e *Engine) ledgerPath(box string) string { return e.State.Path(state.TokenCounts, box+".json") }

// RemoveTokenCount is for a sandbox that is destroyed. The history knows it as box.
func (e *Engine) RemoveTokenCount(box string) error { return state.Remove(e.ledgerPath(box)) }

// reportProgress calls e.progress until stop is called.
func (e *egress) reportProgress(ctx context.Context) (stop func()) {
	if e.progress == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for last := ""; wait.For(ctx, summaryInterval); {
			if now := e.summary(); now != last {
				last = now
				e.progress(now)
			}
		}
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

// CheckAgent reports why this gateway could not forward an ssh agent.
func (g Gateway) CheckAgent() error {
	_, err := findAgent(g.SSHAuthSock)
	return err
}
