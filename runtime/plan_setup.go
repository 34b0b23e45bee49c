package runtime

import (
	"path"
	"slices"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/mounts"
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
	setup, err := p.placeSteps()
	if err != nil {
		return err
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

// placeSteps gives the steps their folders in the box. Their root is their repository, if they all have the same.
func (p *planner) placeSteps() (helper.Setup, error) {
	setup := helper.Setup{Root: contract.Workspace, Services: len(p.facts.Services) > 0}
	var repos []string
	for _, step := range p.spec.Setup {
		setup.Steps = append(setup.Steps, helper.Step{Run: step.Run, Dir: step.Dir, Watch: step.Watch})
		i := slices.IndexFunc(p.req.Folders, func(f mounts.Mount) bool { return len(p.req.Folders) == 1 || f.Source == step.Repo })
		if i >= 0 {
			repos = append(repos, p.req.Folders[i].Target)
		} else if len(p.req.Folders) > 0 {
			return setup, fault.Invalid("the setup step %.80q names none of the sandbox's repositories; set its Repo to the real path of one", step.Run)
		}
	}
	if distinct := slices.Compact(slices.Clone(repos)); len(distinct) == 1 {
		setup.Root = distinct[0]
		return setup, nil
	}
	for i, repo := range repos {
		setup.Steps[i].Dir = path.Join(path.Base(repo), setup.Steps[i].Dir)
	}
	return setup, nil
}
