package kind

import (
	"slices"

	"boxbuild/internal/fetch"
	"boxbuild/pins"
)

// A Command is a resolver that runs in a box on the builder, so that the host
// needs neither it nor its interpreter. Unlike a build step it has a network,
// with the host's CA certificates and proxy. Nothing of it enters an image.
//
// It starts in /work, and /cache lasts from one run to the next.
type Command struct {
	// Name is shown in messages, such as "conda: solve".
	Name string
	// Box gives the box to run in, for the builder's platform. See [Job.Stock].
	Box  func(pins.Platform) pins.Box
	Args []string
	// Tools gives pinned downloads for that platform. Each is placed in /in, under the
	// base name of its File.
	Tools func(pins.Platform) []fetch.Input
	// Files are written to /work.
	Files map[string][]byte
	// Env may hold logins: it reaches no cache key and no log.
	Env map[string]string
}

// CommandError is a Command that ended with an exit code other than 0.
type CommandError struct {
	Name string
	// Stderr is the end of its error output, with no login in its addresses.
	Stderr string
}

func (e *CommandError) Error() string { return e.Name + " says:\n" + e.Stderr }

// Stock returns the job's first box without a team's additions, an agent or a
// harness. Its layers are those that a build needs anyway.
func (j *Job) Stock(p pins.Platform) pins.Box {
	b, _ := j.Next.Box(j.Next.Boxes[0].Name, p)
	packages := j.Next.Declaration.Canonical().Apt
	delete(packages, pins.StageAdded)
	return pins.Box{
		Name: b.Name, Platform: p, Release: b.Release, Python: b.Python, Packages: packages, Base: b.Base, Snapshot: b.Snapshot,
		Busybox: b.Busybox, Debs: slices.DeleteFunc(slices.Clone(b.Debs), func(d pins.Deb) bool { return d.Stage == pins.StageAdded }),
		Pip: b.Pip, UV: b.UV, Devtools: b.Devtools, Stacks: b.Stacks,
	}
}
