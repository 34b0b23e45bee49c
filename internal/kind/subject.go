package kind

import (
	"context"

	"boxbuild/internal/osv"
	"boxbuild/pins"
)

// A Subject is something that a box holds, as an audit sees it. One artifact may be several.
type Subject struct {
	// Artifact has its Requires even where the lock records them in another form.
	pins.Artifact
	// Direct marks one that the declaration asks for, or that every box has.
	Direct bool

	// Package is what OSV calls it. If no data covers it, Unchecked says why.
	Package   osv.Package
	Unchecked string

	// Fix gives the arguments of `boxbuild pins update` that take a version of Package.
	// It is nil where no lock can change the version.
	Fix func(version string) []string
}

// An Identify lists the subjects among a box's artifacts of one kind.
type Identify func(ctx context.Context, env Env, d pins.Declaration, box pins.Box, artifacts []pins.Artifact) ([]Subject, error)

// NoData is the Identify of a kind that no data covers.
func NoData(reason string) Identify {
	return func(_ context.Context, _ Env, _ pins.Declaration, _ pins.Box, artifacts []pins.Artifact) (subjects []Subject, _ error) {
		for _, a := range artifacts {
			subjects = append(subjects, Subject{Artifact: a, Unchecked: reason})
		}
		return subjects, nil
	}
}

// FixByName is the [Subject.Fix] of a kind that takes a [pins.Fix].
func FixByName(k pins.Kind, name string) func(string) []string {
	return func(version string) []string {
		return []string{"--fix", pins.Fix{Kind: k, Name: name, Version: version}.String()}
	}
}
