package pins

import (
	"cmp"
	"slices"
)

// Kind is a kind of pin.
type Kind string

// Role says what an artifact is to an image.
type Role int

// The roles.
const (
	// Installed is downloaded, and its files are in the image.
	Installed Role = iota
	// BuildTool is downloaded for a build step, and is not in the image.
	BuildTool
	// Listed is not downloaded: the image or the lock only records its hash or its time.
	Listed
	// BaseImage is pulled by the builder.
	BaseImage
	// Beside is an image that runs beside the box. No build reads it.
	Beside
)

// Artifact is one pinned input, of any kind.
type Artifact struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Group is the part of the box that it is for, such as an apt stage.
	Group string `json:"group,omitempty"`
	// File is its name at its source.
	File   string `json:"file,omitempty"`
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Commit takes the place of SHA256 for a tree from git.
	Commit string `json:"commit,omitempty"`
	// Member is the one file to extract from it, and Mode that file's mode.
	Member string `json:"member,omitempty"`
	Mode   string `json:"mode,omitempty"`
	// PURL is its package URL, by which scanners know it.
	PURL string `json:"purl,omitempty"`

	// ID is unique in a box, and stays the same across versions.
	ID string `json:"-"`
	// Title is for people, such as "apt package jq 1.7.1-6".
	Title string `json:"-"`
	Role  Role   `json:"-"`
	// Origin is the archive or channel that has it, for a kind that has several.
	Origin string `json:"-"`
	// Snapshot is a time at which Origin held it.
	Snapshot string `json:"-"`
	// Dest is the folder or file of the image that it becomes.
	Dest string `json:"-"`
	// Commands has the files of an npm package that are commands of the box.
	Commands []string `json:"-"`
	// Requires has the IDs of the artifacts that it needs, where the lock records them.
	Requires []string `json:"-"`
}

// Hash identifies the artifact's content. It is empty for one that has none.
func (a Artifact) Hash() string { return cmp.Or(a.Commit, a.SHA256) }

// Artifacts lists everything that the box pins.
func (b Box) Artifacts() []Artifact {
	return slices.Concat(b.aptArtifacts(), b.condaArtifacts(), b.pythonArtifacts(), b.npmArtifacts(), b.agentArtifacts(), b.harnessArtifacts(), b.fileArtifacts(), b.serviceArtifacts())
}

// Downloads lists the artifacts that a build reads.
func (b Box) Downloads() []Artifact {
	return slices.DeleteFunc(b.Artifacts(), func(a Artifact) bool { return a.Role != Installed && a.Role != BuildTool })
}
