package npm

import (
	"context"
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

func identify(_ context.Context, _ kind.Env, _ pins.Declaration, _ pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, _ error) {
	versions := map[string][]string{}
	for _, a := range artifacts {
		versions[a.Name] = append(versions[a.Name], a.Version)
	}
	for _, a := range artifacts {
		subjects = append(subjects, kind.Subject{
			Artifact: a, Direct: a.Group == "",
			Package: osv.Package{Ecosystem: osv.NPM, Name: a.Name, Version: a.Version}, Fix: fixArguments(a, versions[a.Name]),
		})
	}
	return subjects, nil
}

// fixArguments gives the fix for one copy of a package. A fix alone would also raise the copies of
// earlier major versions, which their parents rarely allow, so each of those is named as it is.
func fixArguments(a pins.Artifact, locked []string) func(string) []string {
	earlier := slices.DeleteFunc(slices.SortedFunc(slices.Values(locked), Compare), func(v string) bool {
		return Compare(v, a.Version) > 0 || series(v) == series(a.Version)
	})
	earlier = slices.CompactFunc(earlier, func(a, b string) bool { return series(a) == series(b) })
	fix := kind.FixByName(pins.KindNPM, a.Name)
	return func(version string) []string {
		args := fix(version)
		for _, v := range earlier {
			args = append(args, fix(v)...)
		}
		return args
	}
}
