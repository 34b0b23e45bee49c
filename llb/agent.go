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

func (g *graph) agentRow() agent.Agent { return agent.Choice(g.box.Agent).Row() }

// agent returns the layer of an agent that runs on the core alone. A box for a
// resolver has no agent.
func (g *graph) agent(core bk.State) []bk.State {
	if g.box.Opencode.Version == "" || g.agentRow().NeedsNode {
		return nil
	}
	return []bk.State{g.unpackAgent(core)}
}

// addedAgent returns the layer of an agent that needs the additions below it.
func (g *graph) addedAgent(below []bk.State) []bk.State {
	row, root := g.agentRow(), bk.Merge(slices.Clone(below), bk.WithCustomName("agent: merge the layers below"))
	search := expandPath(cmp.Or(g.box.Env["PATH"], "$PATH"), g.path())
	switch {
	case row.NeedsNode:
		return []bk.State{g.unpackAgent(root, bk.AddEnv("PATH", g.path()))}
	case row.Custom():
		record := path.Join(contract.Agent, "command")
		g.own(Own{Path: record, Part: row.Name, Mode: 0o644, Data: []byte(row.Command + "\n")})
		return []bk.State{g.layer("agent: "+row.Name, g.runToScratch(root, step{
			name: "agent: look for " + row.Command, scripts: []string{"find_agent.sh"}, args: []string{row.Command, search, record},
		}))}
	}
	return nil
}

func (g *graph) unpackAgent(root bk.State, more ...bk.RunOption) bk.State {
	row, pin := g.agentRow(), g.box.Opencode
	file, program := g.file(row.Command, pin.SHA256, "tgz"), row.Tarballs[g.platform.Architecture].Program
	file.Pin = pin
	s := step{
		name:    row.Command + ": unpack " + string(pin.Version) + " and check its version",
		scripts: []string{"agent.sh"},
		input:   row.Command,
		files:   []File{file},
		more:    more,
	}
	if row.ProgramOnly {
		s.args = []string{string(pin.Version), row.Path(), file.Name, "package/" + program}
		g.commands = append(g.commands, row.Path())
	} else {
		program = path.Join(contract.Agent, program)
		s.args, s.scripts = []string{string(pin.Version), program}, append(s.scripts, "unpack_npm.py")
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
	return g.layer(contract.DescribeReleases(contract.Release{Name: row.Command, Version: string(pin.Version)}), g.runToScratch(root, s))
}
