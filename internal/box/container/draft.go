package container

import (
	"boxbuild/internal/box/gitguard"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/workspace"
)

// A Draft is a box whose spec and folders have been checked. It lacks only what is set up on the host for it alone.
type Draft struct {
	Files       *workspace.Survey
	WritableGit bool
	// Main counts the first of the folders, which are the workspace or the repositories.
	Main int
	// Outline is the plan as it was checked, before the box had its state and its Setup.
	Outline *plan.Plan
	// Owner is whose state the box opens.
	Owner string
	// Plan is a pure function.
	Plan func(Setup) (*plan.Plan, plan.Payload, error)
}

// Setup is the rest of what a plan depends on.
type Setup struct {
	// Name is that of the box's container.
	Name string
	// Git and GitView are the git guard's mounts, inside the folders and outside.
	Git, GitView []mounts.Mount
	// Remotes are those of the main folders.
	Remotes []gitguard.Remote
	// Unkept has the host's paths that no checkpoint could keep.
	Unkept []string
	// Ticket is the source of contract.EditorTicket.
	Ticket string
}

// NewSetup takes a nil guard for a box with no folder of the host.
func NewSetup(name string, guard *gitguard.Guard) Setup {
	if guard == nil {
		return Setup{Name: name}
	}
	return Setup{Name: name, Git: guard.Mounts, GitView: guard.View, Remotes: guard.Remotes}
}
