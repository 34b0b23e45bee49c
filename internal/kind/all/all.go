// Package all is the table of the kinds of pin.
package all

import (
	"slices"

	"boxbuild/internal/kind"
	"boxbuild/internal/kind/apt"
	"boxbuild/internal/kind/binary"
	"boxbuild/internal/kind/conda"
	"boxbuild/internal/kind/env"
	"boxbuild/internal/kind/file"
	"boxbuild/internal/kind/harness"
	"boxbuild/internal/kind/npm"
	"boxbuild/internal/kind/python"
	"boxbuild/internal/kind/service"
	"boxbuild/pins"
)

// Kinds is in the order of resolving, and of reports.
var Kinds = []kind.Kind{apt.Kind, conda.Kind, python.Kind, npm.Kind, binary.Kind, harness.Kind, file.Kind, env.Kind, service.Kind}

// Names returns the kinds' names.
func Names() (names []pins.Kind) {
	for _, k := range Kinds {
		names = append(names, k.Name)
	}
	return names
}

// Of returns the kind of an artifact.
func Of(a pins.Artifact) kind.Kind { return Kinds[slices.Index(Names(), a.Kind)] }
