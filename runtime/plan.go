package runtime

import (
	"maps"
	"slices"
	"strings"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/fault"
	"boxbuild/internal/provider"
)

// A planner turns a valid, restricted spec into a plan. It does no I/O: all that it knows of the host is in its facts.
type planner struct {
	spec     Spec
	req      request
	facts    facts
	warnings []fault.Message
}

func (p *planner) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, fault.Messagef(format, args...))
}

// makePlan is a pure function.
func makePlan(spec Spec, req request, f facts) (*plan.Plan, plan.Payload, error) {
	p := &planner{spec: spec, req: req, facts: f, warnings: slices.Clone(spec.restricted.notes)}
	confinement := p.confinement()
	p.warnings = slices.Concat(p.warnings, f.Warnings, f.Files.Warnings)
	network, err := p.network()
	if err != nil {
		return nil, plan.Payload{}, err
	}
	binds, err := p.binds()
	if err != nil {
		return nil, plan.Payload{}, err
	}
	volumes, privateEnv := p.volumes()
	files, contents := p.files()
	command, err := p.command(network.Network)
	if err != nil {
		return nil, plan.Payload{}, err
	}
	mask := p.mask(network.env)

	made := &plan.Plan{
		Version: plan.Version, Kind: req.Kind, Name: f.Name, Agent: f.Image.Agent.Name, ImageID: f.Image.ID,
		Command: mask.Command(command.shown), Variables: slices.Sorted(maps.Keys(spec.Env)),
		Box: plan.Container{
			Image: spec.Image, Hostname: plan.Hostname, User: f.User,
			Dir: command.dir, Entrypoint: command.entrypoint, Command: command.wrapper,
			Env:    slices.Concat(network.ports.env, network.ownEnv, privateEnv, command.env),
			Mounts: slices.Concat(binds, volumes), Files: files, Tmpfs: p.tmp(),
			Network: network.name, Hosts: network.hosts, Resolver: network.resolver, LowPorts: network.Inspects(), Ports: network.ports.direct,
			OwnNetwork:  network.name == "" && !req.Kind.Exported(),
			Confinement: confinement, KeepLogs: req.Kind == plan.Sandbox,
		},
		Workspace: p.workspace(),
		Network:   network.Network,
		Services:  p.services(),
		Setup:     command.setup,
		Personal:  f.Personal.Personal,
		Export:    p.export(network, confinement, contents),
		Gate:      command.gate,
	}
	if req.Kind == plan.Editor {
		p.addEditor(made, contents)
	}
	return made, plan.Payload{
		Env: network.env, Command: command.args, Files: contents,
		Credentials: network.credentials, Mask: mask, Warnings: p.warnings,
	}, nil
}

func (p *planner) confinement() plan.Confinement {
	c, unenforced := plan.Confine(plan.Limits(p.spec.Limits), p.spec.Runtime, p.facts.Engine)
	if len(unenforced) > 0 {
		p.warnf("this engine cannot enforce %s; 'boxbuild doctor' tells how to change that", strings.Join(unenforced, ", "))
	}
	return c
}

func (p *planner) services() plan.Services {
	if len(p.facts.Services) == 0 {
		return plan.Services{}
	}
	// A sandbox starts them again after the tag may have moved.
	image := p.facts.Image.ID
	if p.req.Kind.Exported() {
		image = p.spec.Image
	}
	return plan.Services{Owner: p.facts.Owner, Image: image, All: p.facts.Services}
}

// mask knows the user's values, as they were given and as the box gets them, and every key that stays outside.
func (p *planner) mask(env gateway.Env) (mask history.Mask) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if _, given := p.spec.Env[name]; given || plan.IsKeyName(name) {
			mask.Add(name, value)
		}
	}
	for name, value := range p.spec.Env {
		mask.Add(name, value)
	}
	for name, value := range p.spec.company {
		mask.Add(name, value)
	}
	for _, s := range p.spec.Services {
		for name, value := range s.Env {
			mask.Add(name, value)
		}
	}
	for _, row := range provider.All {
		mask.Add(row.KeyVariable, p.facts.Keys[row.KeyVariable])
		mask.Add(row.KeyVariable, p.spec.hostKeys.Key(row.KeyVariable))
	}
	for name := range p.spec.Network.Secrets {
		mask.Add(name, p.facts.secretValue(p.spec, name))
	}
	mask.Add("API_KEY", p.req.APIKey)
	return mask
}
