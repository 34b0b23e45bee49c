// Package plan describes a box completely, as plain data: its containers, mounts, environment,
// network and services. Package runtime makes a [Plan] from a spec and the facts of one host.
// Runs, sandboxes and exports render it, and never change it.
//
// A plan holds no secret, so that a container can keep it in a label. What may be secret
// travels beside it, as a [Payload]. Only the services' settings are whole in the plan, their
// variables included: they come from a committed file, and each start of a sandbox needs them.
package plan

import (
	"encoding/json"
	"fmt"

	"boxbuild/internal/box/gateway"
	"boxbuild/internal/box/helper"
	"boxbuild/internal/box/hide"
	"boxbuild/internal/box/history"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/fault"
)

// Label is the label in which a box's container keeps its plan.
const Label = "boxbuild.plan"

// Version rises when an older boxbuild would serve a plan wrongly.
const Version = 1

// Kind says what starts a box.
type Kind string

// The kinds of box.
const (
	Run     Kind = "run"
	Sandbox Kind = "sandbox"
	Editor  Kind = "editor"
	Pod     Kind = "pod"
)

// Exported reports whether another program starts the box. Its gateway then has a container of its own.
func (k Kind) Exported() bool { return k == Editor || k == Pod }

// A Plan is a spec, resolved against one host.
type Plan struct {
	Version int  `json:"v"`
	Kind    Kind `json:"kind"`
	// Name is that of the box's container. An exported box has none.
	Name  string `json:"name,omitempty"`
	Agent string `json:"agent"`
	// ImageID is the digest of the box's image, if the engine holds that.
	ImageID string `json:"imageId,omitempty"`
	// Command is the user's, for display: secrets are masked, and a long one is cut.
	Command []string `json:"command"`
	// Variables names those that the user gave the box, whose values later processes must mask.
	Variables []string `json:"variables,omitempty"`

	Box       Container `json:"box"`
	Workspace Workspace `json:"workspace"`
	Network   Network   `json:"network"`
	Services  Services  `json:"services,omitzero"`

	// Setup has the steps of a box that lasts, which whoever starts it runs. A run's are in its command.
	Setup *helper.Setup `json:"setup,omitempty"`

	// Personal is zero for a box that takes nothing from the personal file.
	Personal Personal `json:"personal,omitzero"`

	// Export is zero for a box that boxbuild starts.
	Export Export `json:"export,omitzero"`

	// Gate lists what the box's first process waits for.
	Gate helper.Gate `json:"gate,omitzero"`
	// Helper is set only in the plan of a sandbox from before the helper, which is never stored.
	Helper helper.Commands `json:"-"`
}

// Personal says what a box has of the user's personal file, which a sandbox reads again at each start.
type Personal struct {
	File         string `json:"file"`
	SharedLogins bool   `json:"sharedLogins,omitempty"`
	// Commands names the secrets whose values come from one.
	Commands []string `json:"commands,omitempty"`
}

// Workspace says what the box has of the host's files, and how those are protected.
type Workspace struct {
	// Folders are the workspace or the repositories, and then the further mounts.
	Folders mounts.Folders `json:"folders,omitempty"`
	// Private has the paths in the box of the folders that volumes replace.
	Private []string `json:"private,omitempty"`
	// Hidden has the paths in the box that it finds empty, and Covers the mounts that make them so.
	Hidden []string       `json:"hidden,omitempty"`
	Covers []mounts.Mount `json:"covers,omitempty"`
	// Hide has the rules for files that appear later.
	Hide hide.Rules `json:"hide,omitzero"`
	// Git has the git guard's mounts. With WritableGit they guard nothing, and only hide credentials.
	Git         []mounts.Mount `json:"git,omitempty"`
	WritableGit bool           `json:"writableGit,omitempty"`
	// Expendable has the patterns for files that get no checkpoint.
	Expendable []string `json:"expendable,omitempty"`
}

// A Payload is what goes with a plan and is never stored.
type Payload struct {
	// Env has the user's variables and those that are derived from them, as NAME=value.
	Env []string
	// Command follows the container's own.
	Command []string
	// Files has the content of each [File], by its name.
	Files map[string][]byte
	// Credentials are for the gateway.
	Credentials gateway.Credentials
	// Mask knows every value that must stay out of the history.
	Mask history.Mask
	// Warnings are reported once the container exists, so that a caller who builds a
	// missing image and tries again gets them once.
	Warnings []fault.Message
}

// Encode returns the value of [Label].
func (p *Plan) Encode() string {
	label, _ := json.Marshal(p) // Plain data always encodes.
	return string(label)
}

// Read returns the plan in a container's labels, or nil if it has none.
func Read(labels map[string]string) (*Plan, error) {
	if labels[Label] == "" {
		return nil, nil
	}
	var p Plan
	if json.Unmarshal([]byte(labels[Label]), &p) != nil || p.Version != Version {
		return nil, fmt.Errorf("the box's label %s is not in version %d of its format: use the boxbuild that made the box", Label, Version)
	}
	return &p, nil
}
