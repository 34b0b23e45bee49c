// Package npm is the kind of pin for programs from npm. npm resolves each one,
// and boxbuild fetches and unpacks what it chose.
package npm

import (
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/pins"
)

// Kind is npm packages.
var Kind = kind.Kind{
	Name: pins.KindNPM, Declare: declare, Validate: validate, Requests: requests, Check: check, Resolve: resolve,
	Input: input, List: List,
	Identify: identify,
}

// maxTools keeps a box within an engine's limit on layers, since each tool is one.
const maxTools = 40

func declare(d *pins.Declaration, text string) (string, error) {
	s, err := parseSpec(text)
	if err == nil {
		d.NPM = append(d.NPM, s.text)
	}
	return s.name, err
}

func blame(name string, err error) error {
	return &kind.PinError{Kind: pins.KindNPM, Pin: name, Err: err}
}

func cannotLock(s spec, err error) error {
	return blame(s.name, fmt.Errorf("cannot lock the npm package %s: %w", s.text, err))
}

func validate(d pins.Declaration) (errs kind.Errors) {
	errs.Need(len(d.NPM) <= maxTools, "%d npm packages are over the limit of %d; a project's libraries belong in its package.json", len(d.NPM), maxTools)
	seen := map[string]string{}
	for _, text := range d.NPM {
		s, err := parseSpec(text)
		if other, twice := seen[s.name]; err == nil && twice {
			err = fmt.Errorf("the npm packages %q and %q conflict: keep one", other, text)
		}
		seen[s.name] = text
		if err != nil {
			errs = append(errs, blame(s.name, err))
		}
	}
	return errs
}

// specs leaves it to validate to refuse a bad one.
func specs(d pins.Declaration) (all []spec) {
	for _, text := range d.NPM {
		s, _ := parseSpec(text)
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b spec) int { return strings.Compare(a.name, b.name) })
	return all
}

func requests(d pins.Declaration) (all []kind.Request) {
	for _, s := range specs(d) {
		all = append(all, kind.Request{Pin: s.name, Asked: s.text})
	}
	return all
}

func toolOf(box pins.Box, name string) pins.NPMTool {
	if i := slices.IndexFunc(box.NPM, func(t pins.NPMTool) bool { return t.Name == name }); i >= 0 {
		return box.NPM[i]
	}
	return pins.NPMTool{}
}

func check(d pins.Declaration, box pins.Box) (problems kind.Problems) {
	declared := specs(d)
	for _, s := range declared {
		problems = append(problems, checkTool(s, toolOf(box, s.name))...)
	}
	for _, tool := range box.NPM {
		if !slices.ContainsFunc(declared, func(s spec) bool { return s.name == tool.Name }) {
			problems.Add(tool.Name, "", "a locked package")
		}
	}
	return problems
}

// checkTool checks that the lock has exactly the tool's dependencies.
func checkTool(s spec, tool pins.NPMTool) (problems kind.Problems) {
	if tool.Spec != s.text {
		problems.Add(s.name, s.text, tool.Spec)
		return problems
	}
	locked := map[string]pins.NPMPackage{}
	for _, p := range tool.Packages {
		locked[p.Path] = p
	}
	reached := map[string]bool{}
	for queue := []string{s.name}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if reached[at] {
			continue
		}
		reached[at] = true
		if p, ok := locked[at]; ok {
			problems.NeedHash(s.name, p.Size, p.SHA256)
			queue = append(queue, p.Requires...)
		} else {
			problems.Add(s.name, "the package "+at, "")
		}
	}
	for _, p := range tool.Packages {
		if !reached[p.Path] {
			problems.Add(s.name, "only the packages that it needs", p.Path)
		}
	}
	return problems
}
