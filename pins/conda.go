package pins

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/box/contract"
)

// KindConda is packages from conda-forge.
const KindConda Kind = "conda"

// CondaChosen is the group of the conda artifacts that are direct dependencies.
const CondaChosen = "chosen"

// Conda is the locked contents of /opt/conda.
type Conda struct {
	// Channel is conda-forge's public address, as the resolver gave it. A
	// machine's conda settings override it.
	Channel string
	// Chosen names the direct dependencies, sorted. Their programs come
	// before the system's. The other packages are their dependencies.
	Chosen []string
	// Packages is the closure, sorted by name.
	Packages []CondaPackage
}

// CondaPackage is one locked conda package.
type CondaPackage struct {
	Name    string
	Version string
	// File is its path in the channel, such as "linux-64/zlib-1.3.1-hb9d3cd8_2.conda".
	File   string
	Size   int64
	SHA256 string
	// Requires names the packages that it needs.
	Requires []string
	// NoarchPython marks a package that fits any Python, and is laid out for the prefix's.
	NoarchPython bool
}

// Package returns the locked package of a name, chosen or not.
func (c Conda) Package(name string) (CondaPackage, bool) {
	for _, p := range c.Packages {
		if p.Name == name {
			return p, true
		}
	}
	return CondaPackage{}, false
}

// Closure returns the named packages and all that they need.
func (c Conda) Closure(names ...string) map[string]bool {
	closure := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if p, found := c.Package(queue[0]); found && !closure[p.Name] {
			closure[p.Name], queue = true, append(queue, p.Requires...)
		}
	}
	return closure
}

// SitePackages is the folder of the prefix's Python packages.
func (c Conda) SitePackages() string {
	folder := "python" + c.Python()
	// A free-threaded build, such as h4724d56_1_cp314t, has a folder of its own.
	if python, _ := c.Package("python"); strings.HasSuffix(python.Build(), "t") {
		folder += "t"
	}
	return contract.Conda + "/lib/" + folder + "/site-packages"
}

// Python is the minor version of the prefix's Python, chosen or not, such as
// "3.11". It is empty if there is none.
func (c Conda) Python() string {
	python, _ := c.Package("python")
	parts := strings.Split(python.Version, ".")
	return strings.Join(parts[:min(2, len(parts))], ".")
}

// ChosenPython reports whether the box asked conda-forge for a Python, which is
// then its python and python3. It returns that Python's minor version, such as
// "3.11", and its interpreter.
func (b Box) ChosenPython() (minor, interpreter string, chosen bool) {
	if !slices.Contains(b.Conda.Chosen, "python") {
		return "", "", false
	}
	minor = b.Conda.Python()
	return minor, contract.Conda + "/bin/python" + minor, true
}

// Build is the package's build string, which tells apart the files of one version.
func (p CondaPackage) Build() string {
	stem := strings.TrimSuffix(strings.TrimSuffix(path.Base(p.File), ".conda"), ".tar.bz2")
	return strings.TrimPrefix(stem, p.Name+"-"+p.Version+"-")
}

func (b Box) condaArtifacts() (all []Artifact) {
	for _, p := range b.Conda.Packages {
		a := Artifact{
			Kind: KindConda, ID: "conda-" + p.Name, Role: Installed, Name: p.Name, Version: p.Version,
			File: p.File, Size: p.Size, SHA256: p.SHA256, Origin: b.Conda.Channel, Dest: contract.Conda,
			Title: fmt.Sprintf("conda package %s %s", p.Name, p.Version),
			PURL: purl.New("conda", "", p.Name, p.Version, map[string]string{
				"build": p.Build(), "channel": "conda-forge", "subdir": path.Dir(p.File),
			}).String(),
		}
		if p.NoarchPython {
			a.Dest = b.Conda.SitePackages()
		}
		if slices.Contains(b.Conda.Chosen, p.Name) {
			a.Group = CondaChosen
		}
		for _, name := range p.Requires {
			a.Requires = append(a.Requires, "conda-"+name)
		}
		all = append(all, a)
	}
	return all
}
