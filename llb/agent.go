package llb

import (
	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

func (g *graph) opencode(core bk.State) bk.State {
	pin := g.box.Opencode
	file := g.file("opencode", pin.SHA256, "tgz", pin)
	return g.layer("opencode "+string(pin.Version), g.apart(core, step{
		name:    "opencode: unpack " + string(pin.Version) + " and check its version",
		scripts: []string{"opencode.sh"},
		args:    []string{string(pin.Version), file.Name},
		input:   "opencode",
		files:   []File{file},
	}))
}

func (g *graph) harness(core bk.State) bk.State {
	pin := g.box.Harness
	s := step{
		name:    "harness: run install.sh of the " + string(pin.Kind) + " harness",
		scripts: []string{"harness.sh", "check_commit.py"},
		input:   "harness",
	}
	switch {
	case pin.Kind == pins.HarnessNone:
		s.name = "harness: make an empty configuration"
	case pin.Commit != "":
		s.files = []File{{Name: g.fileName("harness", pin.Commit, "tar"), Pin: pin}}
		s.args = []string{s.files[0].Name, pin.Commit}
	default:
		s.files = []File{g.file("harness", pin.SHA256, "tar", pin)}
		s.args = []string{s.files[0].Name}
	}
	return g.layer("harness: "+string(pin.Kind), g.apart(core, s))
}
