package undo

import (
	"path/filepath"
	"runtime"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// findMoves follows what the checkpoint has no copy of, such as a hidden file whose folder the box renamed.
func (p *planner) findMoves() {
	p.moved, p.taken = map[string]*checkpoint.Spot{}, map[string]bool{}
	gone := map[uint64]*checkpoint.Spot{}
	for s := range p.f.Changes() {
		if s.Before.IsSkipped() && s.After == nil && p.chosen(s.Path) && p.f.Root.Now.Find(s.Path) == nil {
			gone[s.Before.Inode] = s
		}
	}
	if len(gone) == 0 {
		return
	}
	for s := range p.f.Changes() {
		if s.Before != nil || s.After == nil || gone[s.After.Inode] == nil {
			continue
		}
		origin := gone[s.After.Inode]
		if s.Now = p.f.Root.Now.Find(s.Path); s.Now != nil && s.Now.Inode == s.After.Inode && p.isSame(origin.Before, s) {
			p.moved[origin.Path], p.taken[s.Path] = s, true
		}
	}
}

// isSame tells a node that was moved from a new one that has got its inode.
func (p *planner) isSame(old *snapshot.Node, s *checkpoint.Spot) bool {
	switch {
	case old.Type() != s.After.Type():
		return false
	case !old.IsDir():
		return old.Modified == s.After.Modified || old.Name == s.After.Name && s.After.IsSkipped()
	case old.Modified != 0:
		return old.Modified == files.Born(filepath.Join(p.f.Path, s.Path))
	}
	// The file system has no times of birth. A Mac's never gives an inode again.
	return old.Name == s.After.Name || runtime.GOOS == "darwin"
}
