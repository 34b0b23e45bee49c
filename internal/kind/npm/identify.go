package npm

import (
	"context"

	"boxbuild/internal/kind"
	"boxbuild/internal/osv"
	"boxbuild/pins"
)

func identify(_ context.Context, _ kind.Env, _ pins.Declaration, _ pins.Box, artifacts []pins.Artifact) (subjects []kind.Subject, _ error) {
	for _, a := range artifacts {
		subjects = append(subjects, kind.Subject{
			Artifact: a, Direct: a.Group == "",
			Package: osv.Package{Ecosystem: osv.NPM, Name: a.Name, Version: a.Version}, Fix: kind.FixByName(pins.KindNPM, a.Name),
		})
	}
	return subjects, nil
}
