package runtime

import (
	"cmp"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// enterScript makes the folder as the box's user. The engine would make it root's.
const enterScript = `mkdir -p -- "$1" && cd -- "$1" && shift && exec "$@"; exit 125`

// commandPlan is how the box's first process starts.
type commandPlan struct {
	dir        string
	entrypoint []string
	// wrapper comes before args, which are the user's.
	wrapper, args []string
	// shown is what the history calls the command.
	shown []string
	env   []string
	gate  helper.Gate
	setup *helper.Setup
}

func (p *planner) command(network plan.Network) (commandPlan, error) {
	c := p.lastingCommand(network)
	if p.req.Kind == plan.Run {
		c = p.runCommand()
	}
	if err := p.addSetup(&c); err != nil {
		return c, err
	}
	c.gate = p.gate(network)
	gated, image := c.gate != helper.Gate{}, p.facts.Image
	if (gated || p.req.Kind != plan.Run || len(p.spec.Setup) > 0) && !image.HasHelper {
		return c, fault.Invalid("the image %s is not a box, or was made by an older boxbuild, and so cannot serve a sandbox, an export, setup steps, services or the gateway; build it again with 'boxbuild image', or for a plain run pass %s",
			p.spec.Image, fault.Field("Network.Mode").Is(NetworkNone))
	}
	switch {
	case !gated:
	case slices.Equal(image.Entrypoint, []string{contract.Entrypoint}):
		c.env = append(c.env, c.gate.Env())
	default:
		c.entrypoint = c.gate.Before(image.Entrypoint)
		// With another entrypoint the engine drops the image's command.
		if len(c.wrapper)+len(c.args) == 0 {
			c.args = image.Command
		}
	}
	return c, nil
}

// gate is empty for an exported box, which has no boxbuild beside it to open one.
func (p *planner) gate(network plan.Network) helper.Gate {
	services := len(p.facts.Services) > 0
	switch p.req.Kind {
	case plan.Run:
		return helper.Gate{Services: services, Relay: network.NeedsGateway()}
	case plan.Sandbox:
		// Secret files may appear between its creation and a start. An exec waits for their covers by itself.
		return helper.Gate{Services: services, Covers: len(p.req.Command) > 0 && len(p.facts.Files.Folders) > 0}
	}
	return helper.Gate{}
}

func (p *planner) runCommand() commandPlan {
	c := commandPlan{dir: cmp.Or(p.req.Dir, contract.Workspace), args: p.req.Command, shown: p.req.Command}
	if len(c.args) == 0 {
		c.shown = []string{p.facts.Image.Agent.Command}
	}
	if c.dir != contract.Workspace && (p.req.Clone != "" || p.facts.Files.Replaces(c.dir)) {
		// These need not have all of the host's folders.
		c.dir, c.wrapper, c.args = contract.Workspace, helper.Shell(enterScript, c.dir, contract.Entrypoint), c.shown
	}
	return c
}

// lastingCommand keeps a box alive, or runs its command.
func (p *planner) lastingCommand(network plan.Network) commandPlan {
	c := commandPlan{
		dir: contract.Workspace, wrapper: helper.Sandbox(), args: p.req.Command, shown: p.req.Command,
		env: []string{contract.EnvWorkspaceID + "=" + p.req.WorkspaceID},
	}
	switch {
	case p.req.Kind == plan.Editor && network.NeedsGateway():
		c.wrapper = append(c.wrapper, helper.AcceptGateway()...)
	case p.req.Kind == plan.Editor:
		c.wrapper = append(c.wrapper, "sleep", "infinity")
	case p.req.Kind == plan.Pod:
		if p.req.Clone != "" {
			c.wrapper = append(c.wrapper, helper.AfterClone(p.req.Clone)...)
		}
		if len(c.args) == 0 {
			c.args = helper.Idle()
		}
	case len(c.args) > 0 && p.req.Kind == plan.Sandbox && network.NeedsGateway():
		c.wrapper = append(c.wrapper, helper.AfterRelay()...)
	}
	return c
}
