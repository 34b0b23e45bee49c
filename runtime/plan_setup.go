package runtime

import (
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
)

// addSetup puts the steps before the command of a run or a Pod. Whoever starts any other box runs its steps, and
// so can report their failure.
func (p *planner) addSetup(c *commandPlan) error {
	if p.facts.NewData {
		c.env = append(c.env, contract.EnvNewData+"=1")
	}
	if len(p.spec.Setup) == 0 {
		return nil
	} else if p.req.Kind == plan.Pod && p.req.Clone == "" {
		p.warnf("the setup steps do not run, since the workspace starts empty; with %s the box waits for it, and then runs them", fault.Field("PodOptions.Clone"))
		return nil
	}
	setup := helper.Setup{
		Root: contract.Workspace, Services: len(p.facts.Services) > 0,
		Steps: convertSlice(p.spec.Setup, func(step SetupStep) helper.Step { return helper.Step(step) }),
	}
	if len(p.req.Folders) > 1 {
		return fault.Invalid("%s cannot tell which of the sandbox's repositories to run in; leave it out, and run the steps yourself", fault.Field("Spec.Setup"))
	} else if len(p.req.Folders) == 1 {
		setup.Root = p.req.Folders[0].Target
	}
	switch p.req.Kind {
	case plan.Run:
		c.wrapper, c.args = slices.Concat(setup.Before(), c.wrapper), c.shown
	case plan.Pod:
		c.wrapper = append(c.wrapper, setup.Before()...)
	default:
		c.setup = &setup
		if len(c.args) > 0 {
			c.wrapper = append(c.wrapper, helper.AfterSetup()...)
		}
	}
	return nil
}
