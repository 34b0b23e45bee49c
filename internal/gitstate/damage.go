package gitstate

import (
	"bytes"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// sample is how many objects of each removed pack are checked. They are
	// sorted by hash, so the first are a fair sample.
	sample     = 5000
	maxChecked = 300_000
	// levelCost is the minimum size counted for a tree, which bounds how deep they nest.
	levelCost = 4 << 10
)

// survey reports whether objects were removed, and whether refs may have reached one of them.
// 'git gc' removes most object files, and some objects, without harm.
func (c *comparison) survey() (removed, damaged bool) {
	gone := map[id]bool{}
	var content bool
	look := func(object id) {
		if c.ctx.Err() != nil || c.after.has(object) {
			return
		}
		removed = true
		if kind, _ := c.before.read(object); kind == plumbing.CommitObject || kind == plumbing.TagObject {
			gone[object] = true
		} else {
			content = true
		}
	}
	stems := map[string]bool{}
	for name, size := range c.before.sizes {
		if now, ok := c.after.sizes[name]; ok && now == size {
			continue
		}
		if stem := packStem(name); stem != "" {
			stems[stem] = true
		} else if len(gone) < sample {
			look(looseID(name))
		}
	}
	for stem := range stems {
		p := c.before.openPacks()[stem]
		if p == nil {
			removed, content = true, true
			continue
		}
		for i := int64(0); i < min(p.count(), sample) && len(gone) < sample; i++ {
			look(p.name(i))
		}
	}
	if c.ctx.Err() != nil {
		c.unsure = true
		return true, false
	}
	// Finding what refers to a blob means reading every tree. That is skipped after a
	// repack, in which git drops only unreachable objects.
	return removed, content && !c.repacked() || c.reached(gone)
}

func (c *comparison) repacked() bool {
	for stem := range c.after.openPacks() {
		if _, old := c.before.sizes[stem+".pack"]; !old {
			return true
		}
	}
	return false
}

// reached reports whether a ref reached one of these before.
func (c *comparison) reached(objects map[id]bool) bool {
	for object := range objects {
		if c.oldTips[object] {
			return true
		}
	}
	w := newWalk(c.ctx, c.before)
	w.addAll(objects)
	w.run(c.oldTips)
	for object := range objects {
		if n := w.nodes[object]; n != nil && n.kept {
			return true
		}
	}
	c.unsure = c.unsure || w.exhausted()
	return false
}

// countDamaged counts the lost commits from the whole history of both states. intact
// tells whether a commit is still reached, and has all its objects.
func (c *comparison) countDamaged() (count int, intact func(id) bool) {
	left := newWalk(c.ctx, c.after)
	left.addAll(c.newTips)
	left.run(nil)
	had := newWalk(c.ctx, c.before)
	had.addAll(c.ownTips)
	had.run(nil)
	checked := map[id]bool{}
	intact = func(object id) bool {
		n := left.nodes[object]
		if n != nil && n.kind != plumbing.InvalidObject {
			return n.tree == "" || c.isIntact(n.tree, true, 0, checked)
		}
		if left.exhausted() || c.after.partial {
			c.unsure = true
			return c.after.partial || c.after.has(object)
		}
		// A reachable object that was missing before too is in another repository.
		return n != nil && !c.before.has(object)
	}
	return c.count(had, func(object id, _ *node) bool { return !intact(object) }), intact
}

// isIntact reports whether a tree or blob still has all the objects that it had. parentSize
// is the size of the trees above it.
func (c *comparison) isIntact(object id, isTree bool, parentSize int, checked map[id]bool) bool {
	if result, ok := checked[object]; ok {
		return result
	}
	if parentSize > maxObject || len(checked) >= maxChecked || c.ctx.Err() != nil {
		c.unsure = true
		return true
	}
	checked[object] = true
	if !c.after.has(object) {
		c.unsure = c.unsure || c.after.partial || c.before.partial
		checked[object] = c.after.partial || !c.before.has(object)
		return checked[object]
	}
	var content []byte
	if isTree {
		_, content = c.after.read(object)
	}
	parentSize += max(len(content), levelCost)
	for {
		entry, rest, ok := bytes.Cut(content, []byte{0})
		if !ok || len(rest) < len(object) {
			return true
		}
		content = rest[len(object):]
		isSubmodule, isFolder := bytes.HasPrefix(entry, []byte("160000 ")), bytes.HasPrefix(entry, []byte("40000 "))
		if !isSubmodule && !c.isIntact(id(rest[:len(object)]), isFolder, parentSize, checked) {
			checked[object] = false
			return false
		}
	}
}
