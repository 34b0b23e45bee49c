// Package documented uses the Go names that the release's docs mention and its
// examples do not. scripts/api.sh compiles it. Change it only with the release.
package documented

import (
	"errors"

	"boxbuild/pins"
	"boxbuild/runtime"
)

// docs/architecture.md links runtime/errors.go, whose errors "work with errors.Is".
func _(err error) []bool {
	return []bool{
		errors.Is(err, runtime.ErrUnavailable),
		errors.Is(err, runtime.ErrInvalid),
		errors.Is(err, runtime.ErrImageNotFound),
		errors.Is(err, runtime.ErrNotFound),
		errors.Is(err, runtime.ErrConflict),
		errors.Is(err, runtime.ErrNotRunning),
		errors.Is(err, runtime.ErrOutputLimit),
		errors.Is(err, runtime.ErrUnapplied),
		errors.Is(err, runtime.ErrGitGuard),
	}
}

// That file gives this as the remedy for ErrGitGuard.
var _ = runtime.Spec{WritableGit: true}

// docs/architecture.md names Box.Artifacts and Canonical.
var (
	_ []pins.Artifact  = pins.Box{}.Artifacts()
	_ pins.Declaration = pins.Declaration{}.Canonical()
)

// docs/architecture.md tells users to edit pins/declaration.go, which has these.
var _ = pins.Declaration{
	Opencode: pins.OpencodeVersion(""),
	Harness:  pins.HarnessRef(""),
	Apt:      map[pins.Stage][]pins.AptPackage{pins.StagePython: nil, pins.StageRequired: nil},
	Boxes:    map[string]pins.Distribution{"": {Release: "", Python: "", Glibc: "", Base: "", Snapshot: ""}},
}

// docs/formats.md refers to "the fields of pins.Declaration or pins.Box".
func _(d pins.Declaration, b pins.Box) []any {
	return []any{
		d.Opencode, d.Harness, d.HarnessRepository, d.Apt, d.Devtools, d.UV, d.Stacks, d.Boxes, d.Agent,
		d.Conda, d.Tools, d.NPM, d.AptComponents, d.Env, d.Files, d.HarnessSource, d.ServiceImages,

		b.Name, b.Platform, b.Release, b.Python, b.Packages, b.AptComponents, b.Base, b.Busybox, b.Debs,
		b.Snapshot, b.Devtools, b.Pip, b.UV, b.Stacks, b.Agent, b.Opencode, b.Harness, b.Conda,
		b.ChosenDevtools, b.Tools, b.NPM, b.Env, b.Files, b.ServiceImages, b.Built, b.Gaps,
	}
}
