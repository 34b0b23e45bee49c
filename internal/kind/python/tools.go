package python

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

const (
	maxSpec = 200
	// maxTools keeps an image within an engine's limit on layers: each tool has one.
	maxTools = 40

	clause = `(?:[<>]=?|[=!~]=)[0-9][0-9A-Za-z.!+_-]*\*?`
)

var (
	versionRange = text.Regexp(`^` + clause + `(?:,` + clause + `)*$`)
	toolSpec     = text.Regexp(`^([\w.-]+)(?:\[([\w.,-]+)\])?(.*)$`)
	exactRelease = text.Regexp(`^==(\d+(?:\.\d+)*)$`)
	// looseSpace matches the spaces that PEP 508 allows: those beside punctuation.
	looseSpace  = text.Regexp(` *([][,<>=!~]) *`)
	commandName = text.Regexp(`^\w[\w+.-]*$`)
)

// declare takes the part of PEP 508 that names a release on the index.
func declare(d *pins.Declaration, spec string) (string, error) {
	if len(spec) > maxSpec {
		return "", fmt.Errorf("%.40q… is over the limit of %d characters", spec, maxSpec)
	}
	m := toolSpec().FindStringSubmatch(looseSpace().ReplaceAllString(strings.TrimSpace(spec), "$1"))
	var r pins.Requirement
	if m != nil {
		r = pins.Requirement{Name: m[1], Extras: strings.FieldsFunc(m[2], func(c rune) bool { return c == ',' }), Range: m[3]}
	}
	if exact := exactRelease().FindStringSubmatch(r.Range); exact != nil {
		r.Version, r.Range = exact[1], ""
	}
	if !wellFormed(r) {
		return "", fmt.Errorf("%q is not a Python tool: write a name, with extras and versions if you like, as in black, black>=24 or black[d]==25.1.0; URLs and markers are not supported", spec)
	}
	r.Name = r.Project()
	d.Tools = append(d.Tools, r)
	return r.Name, nil
}

// exactVersion returns the one version that a requirement allows, or "".
func exactVersion(r pins.Requirement) string {
	if version, exact := strings.CutPrefix(r.Range, "=="); exact && !strings.ContainsAny(version, ",*") {
		return version
	}
	return r.Version
}

func validateTools(tools []pins.Requirement) (errs kind.Errors) {
	errs.Need(len(tools) <= maxTools, "%d Python tools are over the limit of %d", len(tools), maxTools)
	seen := map[string]pins.Requirement{}
	for _, r := range tools {
		if other, twice := seen[r.Project()]; twice {
			errs = append(errs, toolError(r.Project(), "%q and %q ask for one tool twice: keep one", other, r))
		}
		seen[r.Project()] = r
	}
	return errs
}

func toolError(name, format string, args ...any) error {
	return &kind.PinError{Kind: pins.KindPython, Pin: name, Err: fmt.Errorf(format, args...)}
}

func toolLabel(name string) string { return "the tool " + name }

// toolVenv runs a tool on the system's Python, so an old chosen Python does not limit
// its version. A tool that replaces a devtool imports the project's code, so it gets
// the chosen Python, and the devtool's plugins.
func toolVenv(d pins.Declaration, r pins.Requirement, locked pins.Venv, system, chosen pypi.Target) venv {
	v := venv{Venv: locked, name: toolLabel(r.Project()), target: system, requirements: []pins.Requirement{r}, tool: true}
	v.Name = r.Project()
	if slices.Contains([]string{"coverage", "ipython", "mypy", "pytest"}, v.Name) {
		v.target = chosen
		for _, plugin := range d.Devtools {
			if strings.HasPrefix(plugin.Project(), v.Name+"-") {
				v.requirements = append(v.requirements, plugin)
			}
		}
	}
	v.store = func(b *pins.Box, v pins.Venv) { b.Tools = append(b.Tools, v) }
	v.blame = func(err error) error {
		fix := "Ask for another version, or for a wider range"
		if strings.Contains(err.Error(), v.Name+" was not found") {
			fix = "Check the spelling, and that PIP_INDEX_URL names an index that has it"
		} else if strings.Contains(err.Error(), "wheel") {
			fix = "Only wheels can be locked: ask for a version that has them, or take the tool from conda or apt"
		}
		return toolError(v.Name, "cannot lock %s for Python %s: %w\n%s", r, v.target.Python, err, fix)
	}
	return v
}

// commandsOf lists the programs of a tool's own wheel, which a build needs anyway.
func (p *job) commandsOf(ctx context.Context, tool pins.Venv) ([]string, error) {
	artifacts := pins.Box{Tools: []pins.Venv{tool}}.Artifacts()
	at := slices.IndexFunc(artifacts, func(a pins.Artifact) bool { return a.Name == tool.Name })
	if at < 0 {
		return nil, fmt.Errorf("%s is missing from uv's output", tool.Name)
	}
	own := artifacts[at]
	if names, ok := p.commands[own.Title]; ok {
		return names, nil
	}
	wheel, err := p.Fetcher.Open(ctx, input(own))
	if err != nil {
		return nil, err
	}
	defer func() { _ = wheel.Close() }()
	entries, err := listWheel(own, wheel.SectionReader)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", own.File, err)
	}
	var names []string
	for _, e := range entries {
		dir, name := path.Split(e.Path)
		if dir == contract.PythonTools+"/"+tool.Name+"/bin/" && commandName().MatchString(name) && (e.Generated || e.Mode == 0o755) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, toolError(tool.Name, "%s %s has no command of its own. A library goes in the project's own files, for setup.sh project; "+
			"for a command that comes with a dependency, add that dependency", own.Name, own.Version)
	}
	p.commands[own.Title] = slices.Compact(slices.Sorted(slices.Values(names)))
	return p.commands[own.Title], nil
}

func commandClash(tools []pins.Venv) error {
	owners := map[string]string{}
	for _, tool := range tools {
		for _, name := range tool.Commands {
			if other, taken := owners[name]; taken {
				return toolError(tool.Name, "%s and %s both have the command %s: keep one of them", other, tool.Name, name)
			}
			owners[name] = tool.Name
		}
	}
	return nil
}
