package llb

import (
	"cmp"
	"maps"
	"path"
	"slices"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/internal/agent"
	"boxbuild/internal/box/contract"
)

// agentChecked is an empty file. Its layer keeps the check of the version in the graph.
const agentChecked = "/usr/share/boxbuild/agent.checked"

func (g *graph) agentRow() agent.Agent { return agent.Choice(g.box.Agent).Row() }

// addedAgent returns the layer that checks an agent which needs the additions below it.
func (g *graph) addedAgent(below []bk.State) []bk.State {
	row, root := g.agentRow(), bk.Merge(slices.Clone(below), bk.WithCustomName("agent: merge the layers below"))
	switch {
	case row.NeedsNode:
		return []bk.State{g.agentVersion(root)}
	case row.Custom():
		record, search := path.Join(contract.Agent, "command"), expandPath(cmp.Or(g.box.Env["PATH"], "$PATH"), g.path())
		g.own(Own{Path: record, Part: row.Name, Mode: 0o644, Data: []byte(row.Command + "\n")})
		return []bk.State{g.layer("agent: "+row.Name, g.runToScratch(root, step{
			name: "agent: look for " + row.Command, scripts: []string{"find_agent.sh"}, args: []string{row.Command, search, record},
		}))}
	}
	return nil
}

// agent returns the layer of the agent's program. A box for a resolver has none, nor has a team's own agent.
func (g *graph) agent(core bk.State) []bk.State {
	if g.box.Opencode.Version == "" {
		return nil
	}
	row, pin := g.agentRow(), g.box.Opencode
	file := g.file(row.Command, pin.SHA256, "tgz")
	inTarball, program := g.agentProgram()
	file.Pin = pin
	s := step{
		name:    row.Command + ": unpack " + string(pin.Version),
		scripts: []string{"agent.sh"},
		input:   row.Command,
		files:   []File{file},
	}
	if row.ProgramOnly {
		s.args = []string{file.Name, "package/" + inTarball, program}
	} else {
		s.scripts = append(s.scripts, "unpack_npm.py")
		l := layout{Tarballs: map[string]string{contract.Agent: file.Name}, Links: map[string]string{}, Files: map[string]string{}}
		maps.Copy(l.Links, row.Links)
		maps.Copy(l.Files, row.Files)
		if launcher := row.Launcher(g.platform.Architecture); launcher != "" {
			l.Files[row.Path()] = launcher
		} else {
			l.Links[row.Path()] = program
		}
		s.more = append(s.more, g.layout(row.Command, l))
	}
	g.commands = append(g.commands, row.Path())
	return []bk.State{g.layer(contract.DescribeReleases(contract.Release{Name: row.Command, Version: string(pin.Version)}), g.runToScratch(core, s))}
}

// agentProgram returns the path of the agent's program in its tarball, and in the image.
func (g *graph) agentProgram() (inTarball, inImage string) {
	row := g.agentRow()
	inTarball = row.Tarballs[g.platform.Architecture].Program
	if row.ProgramOnly {
		return inTarball, row.Path()
	}
	return inTarball, path.Join(contract.Agent, inTarball)
}

// agentVersion checks the version of the agent's program in a root. The step is apart
// from the unpacking, so that an engine loads the program in the meantime.
func (g *graph) agentVersion(root bk.State) bk.State {
	row, version := g.agentRow(), string(g.box.Opencode.Version)
	_, program := g.agentProgram()
	g.own(Own{Path: agentChecked, Part: row.Name, Mode: 0o644})
	return g.layer("agent: the check of its version", g.runToScratch(root, step{
		name:    row.Command + ": check its version",
		scripts: []string{"check_agent.sh"},
		args:    []string{version, program, agentChecked},
		more:    []bk.RunOption{bk.AddEnv("PATH", g.path())},
	}))
}
