package clone

import (
	"slices"
	"strings"
)

// maxSuperseded bounds the search for commits that the clone has rewritten.
const maxSuperseded = "1000"

// A replay copies the clone's new commits onto a commit of the host. Each copy has the host's tree plus the
// clone's changes up to that commit, so the copies keep their order and their merges, and a commit that needs
// no change keeps its id. A file with a conflict is left out until the commit that resolves it.
type replay struct {
	s       *session
	w       *Work
	commits []replayed
	// index finds a new commit by its id.
	index map[string]int
	// trees maps each parent of a copy to its tree.
	trees map[string]string
}

type replayed struct {
	commit
	// segment is the index of the last transfer in Work.since that the commit descends
	// from, and lead is its parent on that path.
	segment int
	lead    string
	// merged is the copy's tree. With redundant, a copy that changes nothing is left out.
	merged    string
	redundant bool
	copy      string
}

// replay returns the tip of the copies. They start on the commit onto, for which m is
// the merger, and end with the given tree.
func (s *session) replay(w *Work, name, onto string, m *merger, tree string) string {
	r, hasChild := &replay{s: s, w: w, index: map[string]int{}, trees: map[string]string{}}, map[string]bool{}
	for i, c := range s.newCommits(w) {
		next := replayed{commit: c}
		for _, parent := range c.parents {
			hasChild[parent] = true
			if segment := r.segmentOf(parent); next.lead == "" || segment > next.segment {
				next.segment, next.lead = segment, parent
			}
		}
		r.commits, r.index[c.id] = append(r.commits, next), i
	}
	if s.err != nil {
		return ""
	}
	snapshot := r.commits[len(r.commits)-1]
	snapshot.parents = slices.Clone(snapshot.parents)
	r.commits = r.commits[:len(r.commits)-1]
	for _, c := range r.commits {
		// It is reachable only through a sync.
		if !hasChild[c.id] {
			snapshot.parents = append(snapshot.parents, c.id)
		}
	}

	roots := make([]string, len(w.since))
	for segment, from := range w.since {
		roots[segment] = onto
		merger := m
		if segment < len(w.since)-1 {
			// Commits from before a sync go where they forked, and the sync's merge joins them.
			if s.reaches(from.Tip, onto) {
				roots[segment] = from.Tip
			}
			merger = s.merger(from.Tree, roots[segment])
			merger.whole = pathsOf(s.carried(w, roots[segment]))
		}
		r.trees[roots[segment]] = merger.onto
		r.mergeSegment(segment, merger)
	}
	for i := range r.commits {
		c := &r.commits[i]
		parents := r.parentsOf(*c, roots)
		if len(parents) == 1 && r.trees[parents[0]] == c.merged && (c.redundant || c.own() || len(c.parents) > 1) {
			c.copy = parents[0]
		} else {
			c.copy = s.copyOf(c.commit, c.merged, parents)
			r.trees[c.copy] = c.merged
		}
	}
	parents := r.parentsOf(snapshot, roots)
	if len(parents) == 1 && r.trees[parents[0]] == tree {
		return parents[0]
	}
	return s.commit(tree, r.lastMessage(name, parents, tree), parents...)
}

func (r *replay) segmentOf(commit string) int {
	if i, isNew := r.index[commit]; isNew {
		return r.commits[i].segment
	}
	return max(0, slices.IndexFunc(r.w.since, func(t Transfer) bool { return t.Head == commit }))
}

// mergeSegment computes the trees for the copies of one segment's commits.
func (r *replay) mergeSegment(segment int, m *merger) {
	var members []*replayed
	var pairs, made []string
	for i := range r.commits {
		if c := &r.commits[i]; c.segment == segment {
			members, pairs = append(members, c), append(pairs, strings.TrimSpace(c.id+" "+c.lead))
			if !c.own() {
				made = append(made, "^"+c.id)
			}
		}
	}
	if len(members) == 0 {
		return
	}
	// Where the clone has amended or rebased what the host already has, only the difference is new.
	repeated := map[version]int{}
	if len(made) > 0 {
		superseded := r.s.runWithInput(lines(append(made, r.w.since[segment].Head)), "rev-list", "--max-count="+maxSuperseded, "--stdin")
		for _, edits := range r.s.editsOfCommits(strings.Fields(superseded)) {
			for _, e := range edits {
				repeated[e.version()]++
			}
		}
	}
	edits, steps, stepOf := r.s.editsOfCommits(pairs), make([]step, len(members)), map[string]int{}
	for i, c := range members {
		stepOf[c.id], steps[i].after = i, -1
		if after, isMember := stepOf[c.lead]; isMember {
			steps[i].after = after
		} else if segment > 0 && len(c.parents) > 1 {
			// The merge of a sync starts from what this branch has had, which the sync's own tree may not be.
			edits[c.id] = r.s.edits(m.base, c.id)
		}
		for _, e := range edits[c.id] {
			if repeated[e.version()] > 0 {
				repeated[e.version()]--
				c.redundant = true
				continue
			}
			steps[i].edits = append(steps[i].edits, e)
			// The host may have cherry-picked the commit. A commit of changes that an earlier apply brought
			// while they were uncommitted is not redundant, since its message is new.
			if h, changed := m.host[e.path]; changed && e.to != h.from {
				c.redundant = true
			}
		}
	}
	for i, result := range m.mergeEach(steps) {
		members[i].merged, members[i].redundant = m.withoutConflicts(result), members[i].redundant && result.clean()
	}
}

// parentsOf returns the parents of a commit's copy. A parent that is not new becomes its segment's root.
func (r *replay) parentsOf(c replayed, roots []string) (parents []string) {
	joinsHost := c.own()
	for _, parent := range slices.Concat([]string{c.lead}, c.parents) {
		copied := roots[r.segmentOf(parent)]
		if i, isNew := r.index[parent]; isNew {
			copied = r.commits[i].copy
		}
		joinsHost = joinsHost || r.segmentOf(parent) != c.segment
		if !slices.Contains(parents, copied) {
			parents = append(parents, copied)
		}
	}
	if joinsHost && len(parents) > 1 {
		needed := strings.Fields(r.s.run(append([]string{"merge-base", "--independent"}, parents...)...))
		parents = slices.DeleteFunc(parents, func(parent string) bool { return r.s.err == nil && !slices.Contains(needed, parent) })
	}
	return parents
}

func mergeMessage(name string) string { return "Merge the work of the clone " + name }

// lastMessage is for the commit with what the clone's own commits do not account for.
func (r *replay) lastMessage(name string, parents []string, tree string) string {
	s, w := r.s, r.w
	if len(parents) > 1 {
		return mergeMessage(name)
	} else if !s.contains(w.snapshot, w.from().Head) {
		uncommitted := pathsOf(s.edits(w.lastCommit(), w.Tree))
		if !slices.ContainsFunc(s.edits(parents[0], tree), func(e edit) bool { return uncommitted[e.path] }) {
			return "Take back what the clone " + name + " dropped from its history"
		}
	}
	return "Uncommitted work of the clone " + name
}
