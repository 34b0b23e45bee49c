package llb

import (
	"fmt"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

// ownLayerSize is the size from which a wheel is installed by a step of its
// own, so that bumping another wheel does not compile it again.
const ownLayerSize = 1 << 20

// maxOwnLayers keeps a long list of tools well within an engine's limit on layers.
const maxOwnLayers = 40

// devtools returns the layers of /opt/devtools.
func (g *graph) devtools(core bk.State) []bk.State {
	layers := []bk.State{g.wheels(core, "pip", "the venv and its pip", []pins.Wheel{g.box.Pip}, "venv")}
	var small []pins.Wheel
	for _, wheel := range g.box.Devtools {
		if wheel.Size < ownLayerSize || len(layers) > maxOwnLayers {
			small = append(small, wheel)
		} else {
			layers = append(layers, g.wheels(core, "wheel-"+wheel.Name, wheel.Name+" "+wheel.Version, []pins.Wheel{wheel}))
		}
	}
	if len(small) > 0 {
		layers = append(layers, g.wheels(core, "wheels", fmt.Sprintf("%d small wheels", len(small)), small))
	}
	return layers
}

func (g *graph) wheels(core bk.State, input, what string, wheels []pins.Wheel, args ...string) bk.State {
	files := make([]File, len(wheels))
	for i, wheel := range wheels {
		files[i] = g.file(wheel.Name, wheel.SHA256, "whl", wheel)
	}
	return g.layer("devtools: "+what, g.apart(core, step{
		name:    "devtools: install " + what,
		scripts: []string{"wheels.sh", "install_wheels.py"},
		args:    args,
		input:   input,
		files:   files,
	}))
}
