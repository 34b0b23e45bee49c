package pins

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"boxbuild/internal/box/contract"
)

// KindPython is wheels from a Python index.
const KindPython Kind = "python"

// Requirement asks for a Python distribution.
type Requirement struct {
	Name   string
	Extras []string
	// Version is exact. Without one, the lock alone fixes the version.
	Version string
	// Range limits the choice where there is no Version, such as ">=24,<26".
	Range string
}

// Project returns the name as PEP 503 normalises it, which is how a [Wheel] has it.
func (r Requirement) Project() string {
	words := strings.FieldsFunc(r.Name, func(c rune) bool { return c == '-' || c == '_' || c == '.' })
	return strings.ToLower(strings.Join(words, "-"))
}

// String spells the requirement as pip reads it.
func (r Requirement) String() string {
	s := r.Name
	if len(r.Extras) > 0 {
		s += "[" + strings.Join(r.Extras, ",") + "]"
	}
	if r.Version != "" {
		s += "==" + r.Version
	}
	return s + r.Range
}

func canonicalRequirements(list []Requirement) []Requirement {
	var out []Requirement
	for _, r := range list {
		r.Extras = slices.Sorted(slices.Values(r.Extras))
		out = append(out, r)
	}
	slices.SortFunc(out, func(a, b Requirement) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.String(), b.String()))
	})
	return slices.CompactFunc(out, func(a, b Requirement) bool { return a.String() == b.String() })
}

// Wheel is one locked Python distribution.
type Wheel struct {
	// Name is normalised as in PEP 503.
	Name    string
	Version string
	File    string
	Size    int64
	SHA256  string
	// Requires names the distributions that it needs on the box's platform.
	Requires []string
}

// Stack is a set of project libraries that setup.sh can install. The image
// holds only their names and hashes.
type Stack struct {
	Name string
	// Requested names the direct dependencies. The other wheels are their dependencies.
	Requested []string
	Wheels    []Wheel
}

// Venv is a Python environment that a team adds to the image.
type Venv struct {
	// Name is that of the tool's own wheel, or "devtools".
	Name string
	// Python is the minor version of its interpreter: the box's Python, or the chosen one.
	Python string
	// Commands are the programs that it puts in PATH, sorted.
	Commands []string
	Wheels   []Wheel
}

func (b Box) pythonArtifacts() (all []Artifact) {
	add := func(id, group string, role Role, dest string, wheels ...Wheel) {
		for _, w := range wheels {
			a := Artifact{
				Kind: KindPython, ID: id + w.Name, Role: role, Name: w.Name, Version: w.Version, Group: group,
				File: w.File, Size: w.Size, SHA256: w.SHA256, Dest: dest,
				Title: fmt.Sprintf("wheel %s %s", w.Name, w.Version), PURL: purl.New("pypi", "", w.Name, w.Version, nil).String(),
			}
			for _, name := range w.Requires {
				a.Requires = append(a.Requires, id+name)
			}
			all = append(all, a)
		}
	}
	site := func(venv, python string) string { return venv + "/lib/python" + python + "/site-packages" }
	add("wheel-", "devtools", Installed, site(contract.Devtools, b.Python), b.Devtools...)
	if b.Pip.Name != "" {
		add("wheel-", "devtools", Installed, site(contract.Devtools, b.Python), b.Pip)
	}
	if b.UV.Name != "" {
		add("installer-", "installer", Installed, site(contract.UV, b.Python), b.UV)
	}
	chosen := b.ChosenDevtools
	add("chosen-", "devtools for Python "+chosen.Python, Installed, site(contract.ChosenDevtools, chosen.Python), chosen.Wheels...)
	for _, tool := range b.Tools {
		add("tool-"+tool.Name+".", "tool "+tool.Name, Installed, site(contract.PythonTools+"/"+tool.Name, tool.Python), tool.Wheels...)
	}
	for _, stack := range b.Stacks {
		add("stack-"+stack.Name+"-", "stack "+stack.Name, Listed, "", stack.Wheels...)
	}
	return all
}
