package llb

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/internal/box/contract"
	"boxbuild/pins"
)

// ownLayerSize is the size from which a wheel is installed by a step of its
// own, so that bumping another wheel does not compile it again.
const ownLayerSize = 1 << 20

// maxOwnLayers keeps a long list of tools well within an engine's limit on layers.
const maxOwnLayers = 40

// unusedModules matches what the devtools do not load, and so need no bytecode:
// mypy's compiler and tests, and the lexers that IPython and pytest have no use for.
const unusedModules = `mypyc/|mypy/test/|pygments/lexers/(?!(__init__|_mapping|_(css|lilypond|scheme)_builtins|` +
	`css|data|diff|html|javascript|jvm|lilypond|lisp|markup|perl|python|ruby|shell)\.py)`

const systemPython = "/usr/bin/python3"

// devtools returns the layers of /opt/devtools, and uv's.
func (g *graph) devtools(core bk.State) []bk.State {
	layers := []bk.State{g.wheels(core, "pip", "the venv and its pip", []pins.Wheel{g.box.Pip}, systemPython)}
	g.venvFiles(contract.Devtools, g.box.Python)
	var small []pins.Wheel
	for _, wheel := range g.box.Devtools {
		if wheel.Size < ownLayerSize || len(layers) > maxOwnLayers {
			small = append(small, wheel)
		} else {
			layers = append(layers, g.wheels(core, "wheel-"+wheel.Name, wheel.Name+" "+wheel.Version, []pins.Wheel{wheel}))
		}
	}
	if g.box.UV.Name != "" {
		layers = append(layers, g.uv(core))
	}
	if len(small) > 0 {
		layers = append(layers, g.wheels(core, "wheels", fmt.Sprintf("%d small wheels", len(small)), small))
	}
	return layers
}

func (g *graph) uv(core bk.State) bk.State {
	var launchers []Own
	for _, name := range uvCommands {
		launchers = append(launchers, launcher(name, "uv", contract.UV+"/bin/"+name))
	}
	return g.wheelLayer(core, "devtools", "uv "+g.box.UV.Version, "uv", []pins.Wheel{g.box.UV}, launchers, contract.UV)
}

// pythonTools returns a layer for each venv that a team adds. conda has a chosen Python's prefix.
func (g *graph) pythonTools(core bk.State, conda []bk.State) (layers []bk.State) {
	add := func(venv pins.Venv, what, input, dir string, own []Own) {
		root, python := core, systemPython
		if minor, interpreter, _ := g.box.ChosenPython(); venv.Python == minor && minor != g.box.Python {
			root, python = bk.Merge(append([]bk.State{core}, conda...), bk.WithCustomName("python: take the chosen Python")), interpreter
		} else if venv.Python != g.box.Python {
			g.failf("%s is locked for Python %s, which the box lacks: lock it again", what, venv.Python)
		}
		g.venvFiles(dir, venv.Python)
		layers = append(layers, g.wheelLayer(root, "python", what, input, venv.Wheels, own, dir, python))
	}
	if chosen := g.box.ChosenDevtools; len(chosen.Wheels) > 0 {
		add(chosen, "the devtools for Python "+chosen.Python, "chosen-devtools", contract.ChosenDevtools, []Own{needs(contract.ChosenDevtools, chosen.Wheels)})
	}
	for _, tool := range g.box.Tools {
		if !plainName.MatchString(tool.Name) {
			g.failf("%q is not a tool's name", tool.Name)
		}
		dir := contract.PythonTools + "/" + tool.Name
		var launchers []Own
		for _, name := range tool.Commands {
			if !commandName.MatchString(name) {
				g.failf("%q is not a command's name", name)
			}
			// A tool may replace a devtool or uv, and nothing else of the box's own.
			if at := contract.Bin + "/" + name; slices.Contains(g.commands, at) || name == "git" || name == "setup.sh" {
				g.failf("python: %s would replace the box's own %s; remove that package", tool.Name, at)
			}
			launchers = append(launchers, launcher(name, "tool "+tool.Name, systemPython+" -BES "+contract.Libexec+"/devtool.py "+dir+"/bin/"+name))
		}
		add(tool, tool.Name, "tool-"+tool.Name, dir, launchers)
	}
	return layers
}

var commandName = regexp.MustCompile(`^\w[\w+.-]*$`)

// uvCommands get pip's indexes from uv_launch.py.
var uvCommands = []string{"uv", "uvx"}

// launcher puts a command in PATH, ahead of the system's.
func launcher(name, part, command string) Own {
	script := []byte("#!/bin/sh\n")
	if slices.Contains(uvCommands, name) {
		// Only a box in which pip has settings pays for the start of a Python.
		script = fmt.Appendf(script, `[ -z "${PIP_INDEX_URL-}${PIP_EXTRA_INDEX_URL-}${PIP_CONFIG_FILE-}" ] && [ ! -e /etc/pip.conf ] ||`+
			"\n\texec %s -BEs %s/uv_launch.py %s -- \"$@\"\n", systemPython, contract.Libexec, command)
	}
	return Own{Path: contract.Bin + "/" + name, Part: part, Mode: 0o755, Data: fmt.Appendf(script, "exec %s \"$@\"\n", command)}
}

// needs lists each wheel's dependencies for devtool.py: a line has its name, then theirs.
func needs(venv string, wheels []pins.Wheel) Own {
	file := Own{Path: venv + "/needs.txt", Part: "venv", Mode: 0o644}
	for _, w := range wheels {
		file.Data = fmt.Appendln(file.Data, strings.Join(append([]string{w.Name}, w.Requires...), " "))
	}
	return file
}

// venvFiles records what Python's venv module writes.
func (g *graph) venvFiles(venv, python string) {
	for i, name := range []string{
		"pyvenv.cfg", "bin/python3",
		".gitignore", "lib64", "bin/python", "bin/python" + python, "bin/activate", "bin/activate.csh", "bin/activate.fish", "bin/Activate.ps1",
		"bin/𝜋thon", // Python 3.14 has it
	} {
		g.own(Own{Path: venv + "/" + name, Part: "venv", Optional: i > 1})
	}
}

func (g *graph) wheels(core bk.State, input, what string, wheels []pins.Wheel, python ...string) bk.State {
	return g.wheelLayer(core, "devtools", what, input, wheels, nil, append([]string{contract.Devtools}, python...)...)
}

// wheelLayer is a layer of wheels and of files of our own, which replace any of the stock box's.
func (g *graph) wheelLayer(root bk.State, kind, what, input string, wheels []pins.Wheel, own []Own, args ...string) bk.State {
	s := step{name: kind + ": install " + what, scripts: []string{"wheels.sh", "install_wheels.py", "workers.py"}, args: args, input: input}
	if args[0] == contract.Devtools {
		s.more = append(s.more, bk.AddEnv("UNUSED_MODULES", unusedModules))
	}
	for _, wheel := range wheels {
		s.files = append(s.files, g.file(wheel.Name, wheel.SHA256, "whl"))
	}
	if len(own) > 0 {
		action := bk.Mkdir(path.Dir(own[0].Path), 0o755, bk.WithParents(true))
		for _, file := range own {
			g.files = slices.DeleteFunc(g.files, func(stock Own) bool { return stock.Path == file.Path })
			g.own(file)
			action = action.Mkfile(file.Path, file.Mode, file.Data)
		}
		files := bk.Scratch().File(action, bk.WithCustomName(kind+": write the scripts of "+what), bk.Platform(g.platform))
		s.more = append(s.more, bk.AddMount("/.build/rootfs", files, bk.Readonly))
	}
	return g.layer(kind+": "+what, g.runToScratch(root, s))
}
