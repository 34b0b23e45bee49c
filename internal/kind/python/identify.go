package python

import (
	"context"
	"slices"
	"strings"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python/pypi"
	"boxbuild/internal/osv"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

func identify(_ context.Context, _ kind.Env, d pins.Declaration, _ pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, _ error) {
	stock := slices.Concat(d.Devtools, uvRequirements(d), []pins.Requirement{{Name: installer}})
	for _, a := range artifacts {
		declared := stock
		switch part, name, _ := strings.Cut(a.Group, " "); part {
		case "tool":
			declared = []pins.Requirement{{Name: name}}
		case "stack":
			declared = d.Stacks[name]
		}
		subjects = append(subjects, kind.Subject{
			Artifact: a, Direct: slices.ContainsFunc(declared, func(r pins.Requirement) bool { return r.Project() == a.Name }),
			Package: osv.Package{Ecosystem: osv.PyPI, Name: a.Name, Version: a.Version}, Fix: kind.FixByName(pins.KindPython, a.Name),
		})
	}
	return subjects, nil
}

var frozenLine = text.Regexp(`(?m)^([A-Za-z0-9][\w.-]*)==([^\s;\\]+)`)

// Frozen returns the subjects in a requirements file that boxbuild itself puts into an image. No lock has them.
func Frozen(group string, requirements []byte) (subjects []kind.Subject) {
	for _, line := range frozenLine().FindAllStringSubmatch(string(requirements), -1) {
		name, version := pypi.Normalize(line[1]), line[2]
		subjects = append(subjects, kind.Subject{
			Artifact: pins.Artifact{Kind: pins.KindPython, Name: name, Version: version, Group: group},
			Package:  osv.Package{Ecosystem: osv.PyPI, Name: name, Version: version},
		})
	}
	return subjects
}
