package binary

import (
	"context"

	"boxbuild/internal/agent"
	"boxbuild/internal/kind"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

// identify gives an agent two names: advisories name the package that people install,
// and a report of malware may name only the one with the program.
func identify(_ context.Context, _ kind.Env, _ pins.Declaration, box pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, _ error) {
	row, version := agent.Choice(box.Agent).Row(), string(box.Opencode.Version)
	for _, a := range artifacts {
		// A platform's suffix would sort as a prerelease, below the version that it belongs to.
		tarball := osv.Package{Ecosystem: osv.NPM, Name: a.File, Version: a.Version, ListedOnly: a.Version != version}
		a.Name, a.Version = row.Name, version
		for _, p := range []osv.Package{{Ecosystem: osv.NPM, Name: row.Package, Version: version}, tarball} {
			subjects = append(subjects, kind.Subject{Artifact: a, Direct: true, Package: p, Fix: kind.FixByName(pins.KindAgent, row.Name)})
		}
	}
	return subjects, nil
}
