package llb

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/internal/box/contract"
	"boxbuild/pins"
)

const (
	// A conda package of condaLayerSize or more gets a layer of its own, which
	// projects share and changes to other packages do not rebuild.
	condaLayerSize = 4 << 20
	// maxCondaLayers limits such layers in each of the three groups.
	maxCondaLayers = 10
)

// conda returns the layers of /opt/conda. Python and its libraries come first,
// in separate layers: compiling the noarch packages needs only those.
func (g *graph) conda(core bk.State) []bk.State {
	var python, native, noarch []pins.CondaPackage
	pythonClosure := g.box.Conda.Closure("python")
	for _, p := range g.box.Conda.Packages {
		switch {
		case p.NoarchPython:
			noarch = append(noarch, p)
		case pythonClosure[p.Name]:
			python = append(python, p)
		default:
			native = append(native, p)
		}
	}
	interpreter := g.condaLayers(core, "python", python)
	layers := slices.Concat(interpreter, g.condaLayers(core, "native", native))
	if len(noarch) == 0 {
		return layers
	}
	prefix := bk.Merge(interpreter, bk.WithCustomName("conda: merge Python and its libraries"))
	return append(layers, g.condaLayers(core, "noarch", noarch, bk.AddMount(contract.Conda, prefix, bk.SourcePath(contract.Conda), bk.Readonly))...)
}

// condaLayers puts the largest first, so that an addition has only smaller layers above it.
func (g *graph) condaLayers(core bk.State, group string, packages []pins.CondaPackage, more ...bk.RunOption) (layers []bk.State) {
	slices.SortStableFunc(packages, func(a, b pins.CondaPackage) int { return cmp.Compare(b.Size, a.Size) })
	for len(packages) > 0 {
		count, input, what := len(packages), "conda-small-"+group, fmt.Sprintf("%d small packages (%s)", len(packages), group)
		if p := packages[0]; p.Size >= condaLayerSize && len(layers) < maxCondaLayers {
			count, input, what = 1, "conda-package-"+p.Name, p.Name+" "+p.Version
		}
		s := step{name: "conda: install " + what, scripts: []string{"conda.sh", "install_conda.py"}, input: input, more: more}
		if packages[0].NoarchPython {
			s.args = []string{"--site", g.box.Conda.SitePackages()}
		}
		var releases []contract.Release
		for _, p := range packages[:count] {
			releases = append(releases, contract.Release{Name: p.Name, Version: p.Version})
			s.files = append(s.files, g.file(p.Name, p.SHA256, strings.TrimPrefix(path.Ext(p.File), ".")))
			if slices.Contains(g.box.Conda.Chosen, p.Name) {
				s.args = append(s.args, "--chosen", p.Name)
			}
		}
		layers, packages = append(layers, g.layer(contract.CondaLayer+contract.DescribeReleases(releases...), g.runToScratch(core, s))), packages[count:]
	}
	return layers
}

// condaEnv is what toolchains need in a box. It overrides their activation scripts.
func (g *graph) condaEnv() (env []string) {
	machine := map[pins.Platform]string{pins.AMD64: "X86_64", pins.ARM64: "AARCH64"}[g.box.Platform]
	// Go and Rust would look for conda's own C compiler, which sees none of the apt
	// libraries.
	needs := map[string][]string{
		"go":      {"CC=gcc", "CXX=g++", "GOTOOLCHAIN=local"},
		"rust":    {"CARGO_TARGET_" + machine + "_UNKNOWN_LINUX_GNU_LINKER=cc"},
		"openjdk": {"JAVA_HOME=" + contract.Conda + "/lib/jvm"},
	}
	for _, p := range g.box.Conda.Packages {
		env = append(env, needs[p.Name]...)
	}
	return env
}

// withConda puts conda's direct dependencies before a PATH, and the indirect ones after it.
func (g *graph) withConda(search string) string {
	if len(g.box.Conda.Packages) == 0 {
		return search
	}
	return contract.CondaChosen + ":" + search + ":" + contract.Conda + "/bin"
}
