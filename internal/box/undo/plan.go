package undo

import (
	"slices"

	"golang.org/x/sys/unix"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// Action is documented, with its values, as runtime.UndoAction.
type Action string

// The actions.
const (
	Restore  Action = "restore"
	Revert   Action = "revert"
	Remove   Action = "remove"
	MoveBack Action = "move back"
)

// Obstacle is documented, with its values, as runtime.UndoObstacle.
type Obstacle string

// The obstacles.
const (
	Later   Obstacle = "changed since"
	NotKept Obstacle = "not kept"
)

// A step restores one path.
type step struct {
	path     string
	action   Action
	obstacle Obstacle
	// want is what to put there, and have what is there. Either may be nil.
	want, have *snapshot.Node
	// from is the current path of the file that a MoveBack moves.
	from string
	// git is the git folder that holds the path, if any.
	git *checkpoint.Entry
	// ref is set for a step that sets a ref by value. Such a step has no want.
	ref *refChange
}

// A planner finds the steps for one folder, each folder before its content.
type planner struct {
	f *checkpoint.Folder
	// folders are all the folders that the box had.
	folders []string
	// only has the chosen paths, or nil for all.
	only  []string
	steps []step
	// moved maps the old path of each moved file without a copy to its new entry. taken has the new paths.
	moved map[string]*checkpoint.Entry
	taken map[string]bool
}

func planFolder(f *checkpoint.Folder, folders, only []string) []step {
	p := &planner{f: f, folders: folders, only: only}
	p.findMoves()
	p.visit(&f.Root, false)
	return p.steps
}

func (p *planner) chosen(file string) bool {
	return p.only == nil || slices.ContainsFunc(p.only, func(only string) bool { return within(only, file) })
}

func within(dir, file string) bool { return dir == "." || files.Within("/"+dir, "/"+file) }

// visit adds the steps for an entry and everything below it. It reports whether something that is not in the
// checkpoint will remain there. inTheWay means that a parent folder is being replaced by a restored file.
func (p *planner) visit(s *checkpoint.Entry, inTheWay bool) (stays bool) {
	switch from := p.moved[s.Path]; {
	case inTheWay && s.After == nil:
		p.clear(s)
		return false
	case from != nil:
		p.steps = append(p.steps, step{path: s.Path, action: MoveBack, want: from.Now, from: from.Path})
		return false
	case p.taken[s.Path]:
		return false
	case s.Unknown(), s.Before == nil && (s.After == nil || s.Now.IsSkipped() || s.IsObject()):
		return s.Now != nil
	case p.only != nil && !slices.ContainsFunc(p.only, func(only string) bool { return within(only, s.Path) || within(s.Path, only) }):
		return s.Now != nil
	case p.f.IsOpen() && snapshot.Identical(s.Before, s.After):
		return s.Now != nil
	}
	if s.Before.IsSkipped() {
		s.Before = nil // The box has put something else in its place.
	}
	first, work := len(p.steps), p.chosen(s.Path) && !p.f.Same(s, checkpoint.Before, checkpoint.After)
	inTheWay = inTheWay || work && s.Before != nil && !s.Before.IsDir()
	if s.Before.IsDir() || s.Now.IsDir() {
		for child := range s.Children() {
			stays = p.visit(child, inTheWay) || stays
		}
	}
	if s.IsGit() {
		p.steps = append(p.steps[:first], p.planGit(s, p.steps[first:])...)
	}
	own, needed := p.stepFor(s, work, stays, p.steps[first:])
	if !needed {
		return s.Now != nil
	}
	p.steps = slices.Insert(p.steps, first, own)
	return false
}

// clear removes what was created later in a place where a file must be restored.
func (p *planner) clear(s *checkpoint.Entry) {
	p.steps = append(p.steps, step{path: s.Path, action: Remove, obstacle: Later, have: s.Now, git: s.Git})
	for child := range s.Children() {
		p.clear(child)
	}
}

// stepFor is called once the steps below an entry are known. work means that the entry itself is to be undone.
func (p *planner) stepFor(s *checkpoint.Entry, work, stays bool, below []step) (own step, needed bool) {
	if p.f.Same(s, checkpoint.Before, checkpoint.Now) || s.Before == nil && stays || s.Before.Type() == unix.S_IFSOCK {
		return own, false
	}
	own = step{path: s.Path, action: Revert, want: s.Before, have: s.Now, git: s.Git}
	if s.Before == nil {
		own.action = Remove
	} else if s.Now == nil {
		own.action = Restore
	}
	later := !p.f.Same(s, checkpoint.After, checkpoint.Now) || s.Now != nil && p.f.AfterEnd(s) || p.f.MaybeDeletedAfterEnd(s)
	switch makesFolder := s.Before.IsDir() && !s.Now.IsDir(); {
	case s.IsObject() && s.Now == nil && (!s.Before.IsDir() || len(below) > 0):
		later = p.f.MaybeDeletedAfterEnd(s.Git)
	case !work && (!makesFolder || len(below) == 0):
		return own, false
	case makesFolder && s.Now == nil:
		// Creating a missing folder overwrites nothing, so it is done if any step below needs it.
		later = later && !slices.ContainsFunc(below, func(inner step) bool { return inner.obstacle == "" })
	case makesFolder && later:
		markLater(below, func(step) bool { return true })
	case s.Now.IsDir() && !s.Before.IsDir():
		later = later || slices.ContainsFunc(below, func(inner step) bool { return inner.obstacle != "" })
	}
	switch {
	case s.Before != nil && !s.Before.IsDir() && !p.f.Store.Has(s.Before):
		own.obstacle = NotKept
	case later:
		own.obstacle = Later
	}
	return own, true
}

func markLater(steps []step, tied func(step) bool) {
	for i, s := range steps {
		if s.obstacle == "" && tied(s) {
			steps[i].obstacle = Later
		}
	}
}
