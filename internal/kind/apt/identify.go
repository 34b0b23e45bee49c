package apt

import (
	"context"
	"fmt"
	"slices"

	"boxbuild/internal/fetch/records"
	"boxbuild/internal/kind"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

// kernel is the source of linux-libc-dev, a few headers, and has thousands of records.
const kernel = "linux"

func identify(ctx context.Context, env kind.Env, _ pins.Declaration, box pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, err error) {
	fix := []string{string(pins.KindApt)}
	if box.Base != "" {
		fix = append(fix, "--box", box.Name)
	}
	subject := func(a pins.Artifact, from source) kind.Subject {
		if from.Name == kernel {
			return kind.Subject{Artifact: a, Unchecked: "built from the kernel's source, and a box runs on the host's kernel"}
		}
		return kind.Subject{
			Artifact: a, Package: osv.Package{Ecosystem: osv.Distribution(box.Release), Name: from.Name, Version: from.Version},
			Fix: func(string) []string { return fix },
		}
	}
	sources, err := sourcesOf(ctx, env, box, slices.DeleteFunc(slices.Clone(artifacts), func(a pins.Artifact) bool { return a.Role != pins.Installed }))
	if err != nil {
		return nil, err
	}
	needs := dependencies(box.Debs)
	for _, a := range artifacts {
		stage, name := pins.Stage(a.Group), pins.AptPackage(a.Name)
		a.Group = ""
		switch a.Role {
		case pins.Installed:
			for _, needed := range needs[name] {
				a.Requires = append(a.Requires, "deb-"+string(needed))
			}
			if stage == pins.StageEssential {
				a.Group = "essential"
			}
			s := subject(a, sources[a.SHA256])
			s.Direct = stage == pins.StageEssential || isDeclared(box, name)
			subjects = append(subjects, s)
		case pins.BuildTool:
			subjects = append(subjects, kind.Subject{Artifact: a, Unchecked: "only a build uses it"})
		case pins.BaseImage:
			installed, err := inBase(ctx, env, box)
			if err != nil && env.Fetcher.Offline() {
				subjects = append(subjects, kind.Subject{Artifact: a, Unchecked: "its list of packages is not in the cache"})
			} else if err != nil {
				return nil, err
			}
			for _, p := range installed {
				if !slices.ContainsFunc(box.Debs, func(d pins.Deb) bool { return string(d.Name) == p.Name }) {
					subjects = append(subjects, subject(pins.Artifact{Kind: pins.KindApt, Name: p.Name, Version: p.Version, Group: "base image", SHA256: a.SHA256}, p.Source))
				}
			}
		}
	}
	return subjects, nil
}

func isDeclared(box pins.Box, name pins.AptPackage) bool {
	for _, names := range box.Packages {
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
}

// dependencies returns the packages of a lock that each one needs.
func dependencies(debs []pins.Deb) map[pins.AptPackage][]pins.AptPackage {
	c, members, _, _ := readClosure(debs)
	needs := map[pins.AptPackage][]pins.AptPackage{}
	for _, m := range members {
		for _, need := range m.needs {
			for _, next := range c.meeting(need, m.stage) {
				needs[m.name] = append(needs[m.name], next.name)
			}
		}
	}
	return needs
}

type basePackage struct {
	Name, Version string
	Source        source
}

func inBase(ctx context.Context, env kind.Env, box pins.Box) ([]basePackage, error) {
	return records.Once(records.Default(), "base", fmt.Sprint(box.Base, box.Platform), func() (list []basePackage, err error) {
		status, err := baseStatus(ctx, env, box)
		if err != nil {
			return nil, err
		}
		installed, err := parseInstalled(status)
		for _, p := range installed {
			list = append(list, basePackage{p.name, p.version, p.builtFrom()})
		}
		return list, err
	})
}
