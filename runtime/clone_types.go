package runtime

import (
	"time"

	"boxbuild/internal/box/clone"
	"boxbuild/internal/box/work"
)

// Work describes what a private clone holds, and what applying it to the current branch would change.
type Work struct {
	Name       string `json:"name"`
	Repository string `json:"repository"`
	// Base is the commit that the clone started from.
	Base string `json:"base"`
	// Branch is the branch that was checked out then, or "".
	Branch string `json:"branch"`
	// Engine is the address of the engine that stores the clone, or of its cluster's API server.
	Engine string `json:"engine"`
	// Context is kubectl's context for a clone in a cluster.
	Context string `json:"context,omitempty"`
	// Namespace is "" unless the clone is in a cluster.
	Namespace string    `json:"namespace,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Running reports whether a box is running on the clone.
	Running bool `json:"running"`

	Status WorkStatus `json:"status"`
	// Dropped means that there is no new work, but no branch still has all the work that was applied earlier.
	Dropped bool `json:"dropped,omitempty"`
	// Error is the reason for [WorkUnknown].
	Error        string `json:"error,omitempty"`
	Commits      int    `json:"commits"`
	FilesChanged int    `json:"filesChanged"`
	Insertions   int    `json:"insertions"`
	Deletions    int    `json:"deletions"`
	// Files is nil in the results of [Clones.List].
	Files []WorkFile `json:"files,omitempty"`
	// Left names work that an apply does not include, such as other branches, a stash and worktrees.
	Left []string `json:"left,omitempty"`
	// Ignored names new files that git ignores. A clone that has some can still be [WorkApplied].
	Ignored []string `json:"ignored,omitempty"`
}

// Size describes the size of the change, as in "2 commits, 3 files, +40 -7".
func (w Work) Size() string {
	return work.Work{Commits: w.Commits, FilesChanged: w.FilesChanged, Insertions: w.Insertions, Deletions: w.Deletions}.Size()
}

// Removable reports whether the clone can be discarded without losing work.
func (w Work) Removable() bool {
	return work.Work{Status: work.Status(w.Status), Left: w.Left, Ignored: w.Ignored}.Removable()
}

// WorkStatus says whether a clone holds anything that its repository lacks.
type WorkStatus string

// The statuses of a clone.
const (
	WorkUnchanged WorkStatus = "unchanged"
	WorkUnapplied WorkStatus = "unapplied"
	WorkApplied   WorkStatus = "applied"
	// WorkUnknown means that the clone could not be read. Work.Error says why.
	WorkUnknown WorkStatus = "unknown"
)

// WorkFile is a file that an apply would change.
type WorkFile struct {
	Path string `json:"path"`
	// Status is "added", "modified" or "deleted".
	Status     string `json:"status"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
	// Binary is also set for a file over 16 MiB. Its lines are not counted or shown.
	Binary bool `json:"binary"`
	// HostRuns says which program on the host would run the file or take commands from it, if any.
	HostRuns string `json:"hostRuns,omitempty"`
}

// ApplyOptions configures [Clones.Apply].
type ApplyOptions struct {
	// Branch names a new branch for the work, which is not checked out. The default is the current branch.
	Branch string
	// All also restores work that was applied earlier and has since been dropped from the current branch.
	All bool
}

// SendOptions configures [Clones.Send].
type SendOptions struct {
	// Spec says what is kept out of the clones, as for a run. The restrictions of the repository's projects are added.
	Spec Spec
	// Context and Namespace say where the boxes are. The defaults are kubectl's.
	Context, Namespace string
}

// Sent is a box whose workspace has its clone.
type Sent struct {
	Name      string `json:"name"`
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	// Base is the commit that the clone started from.
	Base string `json:"base"`
	// Earlier means that an earlier send had filled the workspace, so nothing was sent now.
	Earlier bool `json:"earlier"`
}

// DiscardOptions configures [Clones.Discard].
type DiscardOptions struct {
	// Force also removes work that was never applied, or that cannot be read.
	Force bool
	// Forget drops the record of a clone that is on another engine, or in a cluster that cannot be reached. Its volumes or claims stay there.
	Forget bool
}

// Outcome says what an apply or a sync did.
type Outcome string

// The outcomes.
const (
	OutcomeUpToDate    Outcome = "up-to-date"
	OutcomeFastForward Outcome = "fast-forward"
	// OutcomeMerged means that the work was combined with newer commits on the branch.
	OutcomeMerged    Outcome = "merged"
	OutcomeNewBranch Outcome = "new-branch"
	// OutcomeConflict means that a merge is in progress, and files have git's conflict markers.
	OutcomeConflict Outcome = "conflict"
)

// Applied is the result of [Clones.Apply].
type Applied struct {
	Outcome Outcome `json:"outcome"`
	// Branch received the work, and is now at Commit.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Conflicts are the repository's files that are left to resolve.
	Conflicts []string `json:"conflicts"`
}

// Synced is the result of [Clones.Sync].
type Synced struct {
	// Outcome is [OutcomeUpToDate], [OutcomeMerged] or [OutcomeConflict].
	Outcome Outcome `json:"outcome"`
	// Branch is the host's branch, or "" if none is checked out. It is at Commit.
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Conflicts are the clone's files that are left to resolve.
	Conflicts []string `json:"conflicts"`
}

func publicWork(w work.Work) Work {
	return Work{
		Name:         w.Name,
		Repository:   w.Repository,
		Base:         w.Base,
		Branch:       w.Branch,
		Engine:       w.Engine,
		Context:      w.Context,
		Namespace:    w.Namespace,
		CreatedAt:    w.CreatedAt,
		Running:      w.Running,
		Status:       WorkStatus(w.Status),
		Dropped:      w.Dropped,
		Error:        w.Error,
		Commits:      w.Commits,
		FilesChanged: w.FilesChanged,
		Insertions:   w.Insertions,
		Deletions:    w.Deletions,
		Files:        convertSlice(w.Files, func(c clone.Change) WorkFile { return WorkFile(c) }),
		Left:         w.Left,
		Ignored:      w.Ignored,
	}
}

func publicApplied(a clone.Applied) Applied {
	return Applied{Outcome: Outcome(a.Outcome), Branch: a.Branch, Commit: a.Commit, Conflicts: a.Conflicts}
}

func publicSynced(s clone.Synced) Synced {
	return Synced{Outcome: Outcome(s.Outcome), Branch: s.Branch, Commit: s.Commit, Conflicts: s.Conflicts}
}
