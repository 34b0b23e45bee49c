package llb

import (
	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

// harness runs on the system with the agent added, since an install.sh may call it.
func (g *graph) harness(system bk.State, agent []bk.State) bk.State {
	pin := g.box.Harness
	s := step{
		name:    "harness: run install.sh of the " + string(pin.Kind) + " harness",
		scripts: []string{"harness.sh", "check_commit.py"},
		input:   "harness",
	}
	if defaults := g.agentRow().Settings.Defaults; defaults.Name != "" {
		s.more = []bk.RunOption{bk.AddEnv("DEFAULTS_NAME", defaults.Name), bk.AddEnv("DEFAULTS", defaults.Content)}
	}
	switch {
	case pin.Kind == pins.HarnessNone:
		s.name = "harness: make an empty configuration"
	case pin.Commit != "":
		s.files = []File{g.file("harness", pin.Commit, "tar")}
		s.files[0].SHA256 = ""
		s.args = []string{s.files[0].Name, pin.Commit}
	default:
		s.files = []File{g.file("harness", pin.SHA256, "tar")}
		s.args = []string{s.files[0].Name}
	}
	root := system
	if pin.Kind != pins.HarnessNone {
		root = bk.Merge(append([]bk.State{system}, agent...), bk.WithCustomName("harness: add "+g.agentRow().Command+" to the system"))
	}
	return g.layer("harness: "+string(pin.Kind), g.runToScratch(root, s))
}
