package llb

import (
	"regexp"

	bk "github.com/moby/buildkit/client/llb"

	"boxbuild/pins"
)

// Input is a folder that the client serves under a name (SolveOpt.LocalMounts).
type Input struct {
	Name  string
	Files []File
}

// File is one file of an Input. Serve it with mode 0755 if it is a Busybox,
// else 0644: modes are part of cache keys.
type File struct {
	// Name holds the pin's hash, so a file of the same name has the same bytes.
	Name string
	// SHA256 is what the step demands of those bytes. It is empty where the
	// step checks them in another way: a Busybox against its .deb, and a
	// harness against its commit.
	SHA256 string
	// Pin says what to serve: the download of a pins.Deb, pins.Wheel or
	// pins.Opencode, the archive of a pins.Harness, or a Busybox.
	Pin any
}

// Busybox stands for usr/bin/busybox out of a .deb. It is the one program that
// the client unpacks, since a graph without a base image has no other.
type Busybox struct{ Deb pins.Deb }

var (
	plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9+._-]*$`)
	fullHash  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// fileName is NAME.HASH.KIND. The steps' scripts rely on that form.
func (g *graph) fileName(name, hash, kind string) string {
	if !plainName.MatchString(name) {
		g.failf("%q is not a package's name", name)
	}
	if !fullHash.MatchString(hash) {
		g.failf("%s has no full hash: run 'make pins'", name)
	}
	return name + "." + hash + "." + kind
}

func (g *graph) file(name, sha256, kind string, pin any) File {
	return File{Name: g.fileName(name, sha256, kind), SHA256: sha256, Pin: pin}
}

// input declares a local source. Each step has its own, so that its cache key
// holds no other step's files.
func (g *graph) input(name string, files []File) bk.State {
	// One solve may hold the graphs of several platforms.
	unique := name + "-" + g.platform.Architecture
	g.inputs = append(g.inputs, Input{Name: unique, Files: files})
	return bk.Local(unique,
		// The id would be random otherwise, and with it the graph's digest. It
		// follows the files because concurrent builds share equal vertices.
		bk.LocalUniqueID(digestOf(files)),
		bk.SharedKeyHint(g.box.Name),
		bk.WithCustomName("inputs: "+name))
}
