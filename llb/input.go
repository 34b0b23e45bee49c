package llb

import (
	"regexp"

	bk "github.com/moby/buildkit/client/llb"
)

// Input is a folder that the client serves under a name (SolveOpt.LocalMounts).
type Input struct {
	Name  string
	Files []File
	// Urgent marks the inputs of the core, which all other steps wait for.
	Urgent bool
}

// File is one file of an Input. Serve it with mode 0755 if it has a Member,
// else 0644: modes are part of cache keys.
type File struct {
	// Name holds the pin's hash, so a file of the same name has the same bytes.
	Name string
	// SHA256 is the hash that the step checks. It is empty where the
	// step checks them in another way: busybox against its .deb, and a
	// harness against its commit.
	SHA256 string
	// Hash is that of the box's pins.Artifact whose bytes are to be served.
	Hash string
	// Member, if set, is the path of a file in that .deb or archive, to serve in its place.
	Member string

	// Pin is the pins.Opencode of the agent's tarball, and nil for any other file.
	//
	// Deprecated: use Hash, which every kind of pin has. The last release's example reads Pin.
	Pin any
}

var (
	plainName = regexp.MustCompile(`^[a-z0-9_][a-z0-9+._-]*$`)
	fullHash  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// file is named NAME.HASH.EXTENSION. The steps' scripts rely on that form.
func (g *graph) file(name, hash, extension string) File {
	if !plainName.MatchString(name) {
		g.failf("%q is not a package's name", name)
	}
	if !fullHash.MatchString(hash) {
		g.failf("%s has no full hash: lock it again", name)
	}
	return File{Name: name + "." + hash + "." + extension, SHA256: hash, Hash: hash}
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
