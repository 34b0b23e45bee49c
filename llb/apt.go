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

var laterStages = []pins.Stage{pins.StageRequired, pins.StageDaily, pins.StageAdded}

// apt installs the stock box's .debs with the real dpkg. It returns the core, the
// core with all other packages on top, a root in which dpkg-deb runs, and the
// earliest one in which gcc does.
func (g *graph) apt() (core, system, tools, compiler bk.State) {
	for _, deb := range g.box.Debs {
		if !slices.Contains(coreStages, deb.Stage) && !slices.Contains(laterStages, deb.Stage) {
			g.failf("%s has the unknown stage %q", deb.Name, deb.Stage)
		}
	}

	var root bk.State
	var coreStep step
	if g.box.Base == "" {
		root, tools = g.layer("mount points", g.skeleton()), g.seed()
		coreStep.shell = []string{"/.build/seed/sh"}
		coreStep.more = []bk.RunOption{
			bk.AddMount("/.build/seed", tools, bk.SourcePath("/busybox"), bk.Readonly, noContentHash),
			bk.AddEnv("PATH", "/.build/seed"),
		}
	} else {
		root = g.base()
		tools, coreStep.more = root, g.onBase()
	}

	coreStep.name = "core: install the essential set and Python"
	coreStep.scripts = []string{"core.sh", "dpkg.sh", "dpkg.cfg"}
	g.own(Own{Path: contract.DpkgConfig, Mode: 0o644, Data: g.script("dpkg.cfg")})
	for _, stage := range coreStages {
		if debs := g.stage(stage); len(debs) > 0 {
			coreStep.more = append(coreStep.more, g.decompressed("/.build/"+string(stage), tools, stage, debs))
		}
	}
	core = g.milestone(g.layer("apt: the essential set and Python", g.run(root, coreStep).Root()))

	system, compiler = core, core
	// The required packages are most of the image. Their files are a layer of
	// their own, which an engine can load while their scripts run.
	if debs := g.stage(pins.StageRequired); len(debs) > 0 {
		system = g.milestone(g.layer("apt: the files of the required packages", g.run(system, step{
			name:    fmt.Sprintf("apt: unpack %d required packages", len(debs)),
			scripts: []string{"unpack.sh", "dpkg.sh"},
			more:    append(g.onBase(), g.decompressed("/.build/debs", tools, pins.StageRequired, debs)),
		}).Root()))
		compiler = system
		system = g.layer("apt: the set-up of the required packages", g.configure(system, "apt: set up the required packages"))
	}
	if debs := g.stage(pins.StageDaily); len(debs) > 0 {
		system = g.layer("apt: the daily packages", g.install(system, tools, pins.StageDaily, debs))
	}
	return core, system, tools, compiler
}

// addedApt is the layer of a team's packages, if it has any. They are installed
// on the system alone, so that a new agent or harness does not install them again.
func (g *graph) addedApt(system, tools bk.State) []bk.State {
	debs := g.stage(pins.StageAdded)
	if len(debs) == 0 {
		return nil
	}
	installed := g.install(system, tools, pins.StageAdded, debs)
	return []bk.State{g.layer("apt: the added packages", bk.Diff(system, installed, bk.WithCustomName("apt: take the added packages' layer")))}
}

func (g *graph) install(root, tools bk.State, stage pins.Stage, debs []pins.Deb) bk.State {
	return g.configure(root, fmt.Sprintf("apt: install %d %s packages", len(debs), stage), g.decompressed("/.build/debs", tools, stage, debs))
}

func (g *graph) configure(root bk.State, name string, more ...bk.RunOption) bk.State {
	return g.run(root, step{
		name: name, scripts: []string{"configure.sh", "dpkg.sh", "tidy_packages.py"}, more: append(more, g.onBase()...),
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

func (g *graph) milestone(state bk.State) bk.State {
	g.milestones = append(g.milestones, Milestone{State: state, Layers: len(g.layers)})
	return state
}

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

// seed is a root in which dpkg-deb runs, with busybox for everything else.
func (g *graph) seed() bk.State {
	// The client unpacks this one program, since a graph without a base image has no other.
	busybox := g.file("busybox", g.box.Busybox.SHA256, "bin")
	busybox.SHA256, busybox.Member = "", "usr/bin/busybox"
	files := append([]File{busybox}, g.debFiles(append([]pins.Deb{g.box.Busybox}, g.closure("dpkg")...))...)
	return g.run(bk.Scratch(), step{
		name:    "core: unpack dpkg with busybox",
		shell:   []string{inDir + "/" + busybox.Name, "sh"},
		scripts: []string{"seed.sh"},
		args:    []string{inDir + "/" + busybox.Name, inDir + "/" + files[1].Name},
		input:   "seed",
		files:   files,
		more:    []bk.RunOption{bk.AddEnv("PATH", "/busybox")},
	}).Root()
}

// decompressed mounts a stage's .debs, checked and without compression.
func (g *graph) decompressed(at string, tools bk.State, stage pins.Stage, debs []pins.Deb) bk.RunOption {
	s := step{
		name:    fmt.Sprintf("apt: check and decompress %d %s packages", len(debs), stage),
		scripts: []string{"decompress.sh"},
		input:   "apt-" + string(stage),
		files:   g.debFiles(debs),
		more:    []bk.RunOption{bk.ReadonlyRootFS()},
	}
	if g.box.Base == "" {
		s.shell, s.more = []string{"/busybox/sh"}, append(s.more, bk.AddEnv("PATH", "/busybox"))
	}
	return bk.AddMount(at, g.runToScratch(tools, s), bk.Readonly, noContentHash)
}

func (g *graph) stage(stage pins.Stage) []pins.Deb {
	var debs []pins.Deb
	for _, deb := range g.box.Debs {
		if deb.Stage == stage {
			debs = append(debs, deb)
		}
	}
	return debs
}

func (g *graph) debFiles(debs []pins.Deb) []File {
	files := make([]File, len(debs))
	for i, deb := range debs {
		files[i] = g.file(string(deb.Name), deb.SHA256, "deb")
	}
	return files
}

// closure is an essential package with every essential one that it mentions
// among its dependencies, and so on.
func (g *graph) closure(name pins.AptPackage) []pins.Deb {
	left := map[pins.AptPackage]pins.Deb{}
	for _, deb := range g.stage(pins.StageEssential) {
		left[deb.Name] = deb
	}
	if _, ok := left[name]; !ok {
		g.failf("%s is not among the essential packages: lock it again", name)
	}
	var debs []pins.Deb
	for queue := []string{string(name)}; len(queue) > 0; queue = queue[1:] {
		if deb, ok := left[pins.AptPackage(queue[0])]; ok {
			delete(left, deb.Name)
			debs = append(debs, deb)
			queue = append(queue, strings.FieldsFunc(deb.Depends, func(r rune) bool { return strings.ContainsRune(" ,|:(", r) })...)
		}
	}
	return debs
}
