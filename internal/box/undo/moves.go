package undo

import (
	"path/filepath"
	"runtime"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
)

// findMoves finds moved files that the checkpoint has no copy of, such as a hidden file whose folder the box renamed.
func (p *planner) findMoves() {
	p.moved, p.taken = map[string]*checkpoint.Entry{}, map[string]bool{}
	gone := map[uint64]*checkpoint.Entry{}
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
		s.Now = p.f.Root.Now.Find(s.Path)
		if s.Now != nil && s.Now.Inode == s.After.Inode && p.isSame(origin.Before, s) {
			p.moved[origin.Path], p.taken[s.Path] = s, true
		}
	}
}

// isSame distinguishes a moved node from a new one that reuses its inode.
func (p *planner) isSame(old *snapshot.Node, s *checkpoint.Entry) bool {
	switch {
	case old.Type() != s.After.Type():
		return false
	case !old.IsDir():
		return old.Modified == s.After.Modified || old.Name == s.After.Name && s.After.IsSkipped()
	case old.Modified != 0:
		return old.Modified == files.Born(filepath.Join(p.f.Path, s.Path))
	}
	// The file system records no birth times. macOS never reuses an inode.
	return old.Name == s.After.Name || runtime.GOOS == "darwin"
}
