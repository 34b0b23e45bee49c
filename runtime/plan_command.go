package runtime

import (
	"cmp"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/plan"
)

const (
	// enterScript makes the folder as the box's user. The engine would make it root's.
	enterScript = `mkdir -p -- "$1" && cd -- "$1" && shift && exec "$@"; exit 125`
	// afterGateway holds a sandbox's command, which would find no network before its gateway.
	afterGateway = `until ` + contract.AwaitRelay + ` 2>/dev/null; do sleep 1; done; exec "$@"`
)

// commandPlan is how the box's first process starts.
type commandPlan struct {
	dir        string
	entrypoint []string
	// wrapper comes before words, which are the user's.
	wrapper, words []string
	// shown is what the history calls the command.
	shown []string
	env   []string
}

func (p *planner) command(network plan.Network) commandPlan {
	c := p.lastingCommand(network)
	if p.req.Kind == plan.Run {
		c = p.runCommand(network)
	}
	if len(p.facts.Services) > 0 && !p.req.Kind.Exported() {
		c.entrypoint = append(plan.ServicesCommand("gate", plan.Seconds(2*plan.ServicePatience)), p.facts.Image.Entrypoint...)
		// With another entrypoint the engine drops the image's command.
		if len(c.wrapper)+len(c.words) == 0 {
			c.words = p.facts.Image.Command
		}
	}
	return c
}

func (p *planner) runCommand(network plan.Network) commandPlan {
	c := commandPlan{dir: cmp.Or(p.req.Dir, contract.Workspace), words: p.req.Command, shown: p.req.Command}
	if len(c.words) == 0 {
		c.shown = []string{p.facts.Image.Agent.Command}
	}
	if c.dir != contract.Workspace && (p.req.Clone != "" || p.facts.Files.Replaces(c.dir)) {
		// These need not have all of the host's folders.
		c.dir, c.wrapper, c.words = contract.Workspace, plan.Shell(enterScript, c.dir, contract.Entrypoint), c.shown
	}
	if network.NeedsGateway() {
		c.env = []string{contract.EnvAwaitRelay + "=1"}
	}
	return c
}

// lastingCommand keeps a box alive, or runs its command. As the first process it also
// does an init's work: it reaps orphans, and passes a stop on to all that runs.
func (p *planner) lastingCommand(network plan.Network) commandPlan {
	c := commandPlan{
		dir: contract.Workspace, wrapper: []string{contract.SandboxMain}, words: p.req.Command, shown: p.req.Command,
		env: []string{contract.EnvWorkspaceID + "=" + p.req.WorkspaceID},
	}
	switch {
	case len(c.words) == 0 && p.req.Kind.Exported():
		c.wrapper = append(c.wrapper, "sleep", "infinity")
	case len(c.words) > 0 && network.Proxy:
		c.wrapper = append(c.wrapper, plan.Shell(afterGateway)...)
	}
	return c
}
