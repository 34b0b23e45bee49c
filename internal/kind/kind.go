// Package kind says what a kind of pin must do. Each folder below is one kind,
// and package all is the table of them.
//
// A kind also has its types in a file of package pins, and its step in a file
// of package llb. Everything else reads pins.Artifact and knows no kinds.
package kind

import (
	"context"
	"io"

	"boxbuild/internal/fault"
	"boxbuild/internal/fetch"
	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// A Kind resolves its pins, finds their addresses and lists their files.
type Kind struct {
	Name pins.Kind

	// Declare, if set, adds a package to a declaration, as boxbuild.toml spells it.
	// It returns the package's name, without a version.
	Declare func(d *pins.Declaration, spec string) (name string, err error)
	// Validate rejects an invalid declaration, before any index is queried.
	Validate func(pins.Declaration) Errors
	// Requests says what a declaration asks of each pin, in words. A lock is
	// stale where its own declaration says something else.
	Requests func(pins.Declaration) []Request
	// Check finds, with no network, where a locked box does not match its declaration.
	Check func(pins.Declaration, pins.Box) Problems
	// CheckBoxes, if set, finds where the boxes of a lock disagree with each other.
	CheckBoxes func([]pins.Box) Problems
	// CheckProject, if set, finds the files of a project's folder that differ from what a box has locked.
	CheckProject func(dir string, d pins.Declaration, box pins.Box) Problems
	// FromProject goes with it, and returns the hashes that a box has for those files, by path.
	FromProject func(pins.Declaration, pins.Box) map[string]string
	// Resolve fills in the kind's part of each of the job's boxes.
	Resolve func(context.Context, *Job) error
	// Compare, if set, orders two versions.
	Compare func(a, b string) int

	// Input says how to get an artifact's bytes.
	Input func(pins.Artifact) fetch.Input
	// Extract takes a member out of those bytes, for a kind whose step is served one.
	Extract func(archive *io.SectionReader, member string) ([]byte, error)
	// List returns the files that those bytes become in the image. The result is
	// cached, so it must follow from the two arguments alone.
	List func(pins.Artifact, *io.SectionReader) ([]listing.Entry, error)

	// Identify says what an audit can check of a box's pins.
	Identify Identify

	// Choose, if set, applies what the lock leaves to each build: an override, or
	// a file of this machine.
	Choose func(context.Context, *Selection) error
	// Fallback, if set, replaces pins that are unavailable.
	Fallback *Fallback
}

// A Fallback is what a build may use instead of a kind's pins, if the user allows it.
type Fallback struct {
	// Drift names the result, and Advice is a sentence that offers it.
	Drift  string
	Advice fault.Message
	Apply  func(context.Context, *Selection) error
	// Fixes, if set, reports whether it would also fix a build step that failed.
	Fixes func(pins.Box, error) bool
}

// A Request is one thing that a declaration asks of a pin.
type Request struct{ Pin, Asked string }
