package llb

import (
	"fmt"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/internal/box/contract"
	"boxbuild/pins"
)

var coreStages = []pins.Stage{pins.StageEssential, pins.StagePython}

var toolStages = []pins.Stage{pins.StageRequired, pins.StageDaily}

// aptFiles returns the core: the image's first layers, with the files of the stock box's
// packages. Python, gcc and a shell run in it, and the other branches start from it.
func (g *graph) aptFiles() (core bk.State) {
	for _, deb := range g.box.Debs {
		if !slices.Contains(coreStages, deb.Stage) && !slices.Contains(toolStages, deb.Stage) && deb.Stage != pins.StageAdded {
			g.failf("%s has the unknown stage %q", deb.Name, deb.Stage)
		}
	}
	g.own(Own{Path: contract.DpkgConfig, Mode: 0o644, Data: g.script("dpkg.cfg")})
	if g.box.Base != "" {
		return g.onBaseImage()
	}

	seed := g.seed()
	core = g.layer("mount points", g.skeleton())
	core = g.milestone(g.layer("apt: the files of the essential set and Python", g.unpack(seed, core, "core", g.stage(coreStages...))))
	if debs := g.stage(toolStages...); len(debs) > 0 {
		core = g.milestone(g.layer("apt: the files of the other packages", g.unpack(seed, core, "other", debs)))
	}
	return g.layer("apt: Python's bytecode", g.run(core, step{
		name: "apt: compile Python's modules", scripts: []string{"bytecode.sh", "compile_system.py", "workers.py"},
	}).Root())
}

// unpack adds the files of some packages to a root, straight from their archives.
func (g *graph) unpack(seed, root bk.State, what string, debs []pins.Deb) bk.State {
	return g.run(seed, step{
		name:    fmt.Sprintf("apt: unpack %d %s packages", len(debs), what),
		shell:   []string{"/busybox/sh"},
		scripts: []string{"unpack.sh", "unpack_debs.py", "dpkg.cfg"},
		input:   "apt-" + what,
		files:   g.debFiles(debs),
		more:    []bk.RunOption{bk.ReadonlyRootFS(), bk.AddEnv("PATH", "/busybox")},
	}).AddMount(outDir, root)
}

// onBaseImage leaves all to dpkg, since the packages may replace those of the base.
func (g *graph) onBaseImage() bk.State {
	base := g.base()
	first := step{name: "core: install the essential set and Python", scripts: []string{"base.sh", "dpkg.sh", "dpkg.cfg"}, more: g.onBase()}
	for _, stage := range coreStages {
		if len(g.stage(stage)) > 0 {
			first.more = append(first.more, g.decompressed("/.build/"+string(stage), base, stage))
		}
	}
	root := g.milestone(g.layer("apt: the essential set and Python", g.run(base, first).Root()))
	for _, stage := range toolStages {
		if len(g.stage(stage)) > 0 {
			root = g.milestone(g.layer(fmt.Sprintf("apt: the %s packages", stage), g.install(root, base, stage)))
		}
	}
	return root
}

// aptSetup runs the scripts of the core's packages. It returns the whole system, and its layers above the core.
func (g *graph) aptSetup(core bk.State) (system bk.State, layers []bk.State) {
	if g.box.Base != "" {
		return core, nil
	}
	// Python's packages run this file on their modules, which are compiled already. The
	// stand-in only reads the names that py3compile sends it.
	compiler := "/usr/lib/python" + g.box.Python + "/py_compile.py"
	idle := bk.Mkfile("idle.py", 0o644, []byte("import sys\nif '-' in sys.argv:\n    sys.stdin.read()\n"), bk.WithCreatedTime(epoch))
	standIn := bk.Scratch().File(idle, bk.WithCustomName("apt: write a stand-in for py_compile"), bk.Platform(g.platform))
	setup := step{
		name:    "apt: set up the packages",
		scripts: append([]string{"first_setup.sh"}, configureScripts...),
		more:    []bk.RunOption{bk.AddMount(compiler, standIn, bk.SourcePath("idle.py"), bk.Readonly)},
	}
	for _, deb := range g.stage(pins.StageEssential) {
		setup.args = append(setup.args, string(deb.Name))
	}
	system = g.run(core, setup).Root()
	return system, []bk.State{g.layer("apt: the set-up of the packages", bk.Diff(core, system, bk.WithCustomName("apt: take the set-up's layer")))}
}

// addedApt is the layer of a team's packages, if it has any. They are installed
// on the system alone, so that a new agent or harness does not install them again.
func (g *graph) addedApt(core, system bk.State) []bk.State {
	if len(g.stage(pins.StageAdded)) == 0 {
		return nil
	}
	installed := g.install(system, core, pins.StageAdded)
	return []bk.State{g.layer(contract.AddedAptLayer, bk.Diff(system, installed, bk.WithCustomName("apt: take the added packages' layer")))}
}

var configureScripts = []string{"configure.sh", "dpkg.sh", "tidy_packages.py"}

// install has dpkg install a stage, whatever its packages are. dpkg-deb must run in tools.
func (g *graph) install(root, tools bk.State, stage pins.Stage) bk.State {
	return g.run(root, step{
		name:    fmt.Sprintf("apt: install %d %s packages", len(g.stage(stage)), stage),
		scripts: configureScripts,
		more:    append(g.onBase(), g.decompressed("/.build/debs", tools, stage)),
	}).Root()
}

// onBase tells dpkg.sh that the root has files whose timestamps must be kept.
func (g *graph) onBase() []bk.RunOption {
	if g.box.Base == "" {
		return nil
	}
	return []bk.RunOption{bk.AddEnv("BASE_IMAGE", g.box.Base)}
}

// noContentHash stops BuildKit from hashing a large mount that its cache key already identifies.
var noContentHash = bk.ContentCache(bk.MountContentCacheOff)

func (g *graph) base() bk.State {
	if !strings.Contains(g.box.Base, "@sha256:") {
		g.failf("the base image %s is not pinned by digest", g.box.Base)
	}
	return bk.Image(g.box.Base, bk.Platform(g.platform), bk.WithCustomName("core: pull the base image"))
}

// skeleton has the mount points of every container. A step cannot set the timestamp
// of a mount point, so they must exist beforehand, with the right one.
func (g *graph) skeleton() bk.State {
	at := bk.WithCreatedTime(epoch)
	action := bk.Mkdir("/dev", 0o755, at).Mkdir("/proc", 0o755, at).Mkdir("/sys", 0o755, at).
		Mkdir("/etc", 0o755, at).Mkfile("/etc/hosts", 0o644, nil, at).Mkfile("/etc/resolv.conf", 0o644, nil, at)
	// Adding files has changed the time of /etc. Only a copy can set it again.
	files := bk.Scratch().File(action, bk.WithCustomName("core: make the mount points"), bk.Platform(g.platform))
	return bk.Scratch().File(bk.Copy(files, "/", "/", &bk.CopyInfo{CopyDirContentsOnly: true}, at),
		bk.WithCustomName("core: date the mount points"), bk.Platform(g.platform))
}

// seed is a root in which unpack_debs.py runs, with busybox for everything else.
func (g *graph) seed() bk.State {
	python := "python" + g.box.Python
	debs, core := []pins.Deb{g.box.Busybox}, g.stage(coreStages...)
	for _, name := range []string{"libc6", "libexpat1", "liblzma5", "zlib1g", python + "-minimal", "lib" + python + "-minimal", "lib" + python + "-stdlib"} {
		if i := slices.IndexFunc(core, func(deb pins.Deb) bool { return string(deb.Name) == name }); i >= 0 {
			debs = append(debs, core[i])
		} else {
			g.failf("%s is not among the packages of the core: lock it again", name)
		}
	}
	// The client unpacks this one program, since a graph without a base image has no other.
	busybox := g.file("busybox", g.box.Busybox.SHA256, "bin")
	busybox.SHA256, busybox.Member = "", "usr/bin/busybox"
	files := append([]File{busybox}, g.debFiles(debs)...)
	return g.run(bk.Scratch(), step{
		name:    "core: unpack Python with busybox",
		shell:   []string{inDir + "/" + busybox.Name, "sh"},
		scripts: []string{"seed.sh"},
		args:    []string{inDir + "/" + busybox.Name, inDir + "/" + files[1].Name, python},
		input:   "seed",
		files:   files,
		more:    []bk.RunOption{bk.AddEnv("PATH", "/busybox")},
	}).Root()
}

// decompressed mounts a stage's .debs, checked and without compression.
func (g *graph) decompressed(at string, tools bk.State, stage pins.Stage) bk.RunOption {
	debs := g.stage(stage)
	return bk.AddMount(at, g.runToScratch(tools, step{
		name:    fmt.Sprintf("apt: check and decompress %d %s packages", len(debs), stage),
		scripts: []string{"decompress.sh"},
		input:   "apt-" + string(stage),
		files:   g.debFiles(debs),
		more:    []bk.RunOption{bk.ReadonlyRootFS()},
	}), bk.Readonly, noContentHash)
}

func (g *graph) stage(stages ...pins.Stage) []pins.Deb {
	return slices.DeleteFunc(slices.Clone(g.box.Debs), func(deb pins.Deb) bool { return !slices.Contains(stages, deb.Stage) })
}

func (g *graph) debFiles(debs []pins.Deb) []File {
	files := make([]File, len(debs))
	for i, deb := range debs {
		files[i] = g.file(string(deb.Name), deb.SHA256, "deb")
	}
	return files
}
