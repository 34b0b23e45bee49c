package gitstate

import (
	"context"
	"crypto/sha1"
	"io/fs"
	"maps"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxTime bounds Lost, which a user waits for at the end of a run.
const maxTime = 5 * time.Second

// Lost counts the commits that a branch, tag or HEAD reached before, and that no ref
// reaches after or that lack an object; and the stash entries that were dropped. With unsure, more
// may be lost: a limit was reached, or a part that matters could not be read.
func Lost(ctx context.Context, before, after fs.FS) (commits, stashes int, unsure bool) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	was, is := readRefs(before), readRefs(after)
	c := comparison{ctx: ctx, ownTips: was.tips(isOwn), oldTips: was.tips(anyRef), newTips: is.tips(anyRef)}
	if len(c.oldTips) == 0 && len(was.unread) == 0 {
		return 0, 0, false
	}
	idSize := sha1.Size
	for object := range c.oldTips {
		idSize = max(idSize, len(object))
	}
	c.before, c.after = openStore(ctx, before, idSize), openStore(ctx, after, idSize)
	defer c.before.close()
	defer c.after.close()

	removed, damaged := c.survey()
	intact := func(id) bool { return true }
	if damaged {
		commits, intact = c.countDamaged()
	} else {
		commits = c.countDropped()
	}
	for entry := range was.tips(isStash) {
		if !c.newTips[entry] || !intact(entry) {
			stashes++
		}
	}
	if len(is.unread) > 0 && commits+stashes > 0 {
		// The refs that cannot be read may hold all of it.
		return 0, 0, true
	}
	return commits, stashes, c.unsure || len(was.unread) > 0 && (removed || unreadMayDiffer(was, is))
}

// unreadMayDiffer reports whether a ref that could not be read before may have changed.
func unreadMayDiffer(was, is refs) bool {
	if _, packed := was.unread["packed-refs"]; packed {
		for name := range is.values {
			if was.values[name] == "" && isOwn(name) {
				return true
			}
		}
	}
	return !maps.Equal(was.unread, is.unread)
}

type comparison struct {
	ctx           context.Context
	before, after *store
	// ownTips is what branches, tags and HEADs pointed to before, oldTips what any ref
	// did, and newTips what any ref points to after.
	ownTips, oldTips, newTips map[id]bool
	unsure                    bool
}

// countDropped counts the commits that refs no longer reach, where no object is missing.
func (c *comparison) countDropped() int {
	w := newWalk(c.ctx, c.before, c.after)
	// Refs that moved go first, since they alone account for an ordinary commit.
	var dropped []id
	for object := range c.ownTips {
		if !c.newTips[object] {
			dropped = append(dropped, object)
		}
	}
	if len(dropped) == 0 {
		return 0
	}
	for object := range c.newTips {
		if !c.oldTips[object] {
			w.keep(object)
		}
	}
	for _, object := range dropped {
		w.add(object)
	}
	w.run(c.newTips)
	count := c.count(w, func(_ id, n *node) bool { return !n.kept })
	if count > 0 && (c.before.partial || c.after.partial) {
		// What could not be read may lead to all of them.
		c.unsure = true
		return 0
	}
	return count
}

// count counts the lost commits of a walk, and notes whether there may be more.
func (c *comparison) count(w *walk, lost func(id, *node) bool) (count int) {
	// A shallow repository never had the parents of its oldest commits.
	_, err := fs.Stat(c.before.git, "shallow")
	complete := err != nil || c.before.partial
	for object, n := range w.nodes {
		switch {
		case !n.visited || !lost(object, n):
		case n.kind == plumbing.CommitObject:
			count++
		case n.kind == plumbing.InvalidObject && (complete || c.ownTips[object]):
			c.unsure = true
		}
	}
	c.unsure = c.unsure || w.exhausted()
	return count
}
