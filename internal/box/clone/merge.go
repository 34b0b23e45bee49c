package clone

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/fault"
	"boxbuild/internal/files"
)

// A merger applies changes from the tree base, which the clone and the host both have, to a tree
// of the host. It uses only trees, so rewritten commits cannot mislead it.
type merger struct {
	s          *session
	base, onto string
	// host has the edits from base to onto. filled has the parent folders of the files that those add or modify.
	host   map[string]edit
	filled map[string]bool
	// hostAdded says that a file which the host lacks may have been renamed.
	hostAdded bool
	// whole has the files for which the clone's version is used without a merge.
	whole map[string]bool
}

func (s *session) merger(base, onto string) *merger {
	m := &merger{s: s, base: base, onto: s.treeOf(onto), host: map[string]edit{}, filled: map[string]bool{}, whole: map[string]bool{}}
	for _, e := range s.edits(base, onto) {
		m.host[e.path], m.hostAdded = e, m.hostAdded || e.from.absent()
		for dir := path.Dir(e.path); dir != "." && !e.to.absent(); dir = path.Dir(dir) {
			m.filled[dir] = true
		}
	}
	return m
}

// A step is a tree, given by its edits to the tree of an earlier step or, for -1, to the base.
type step struct {
	after int
	edits []edit
}

// merged is the result of a merge.
type merged struct {
	// tree has markers where there are conflicts.
	tree string
	// stages are the lines that an index has for the files with conflicts.
	stages []string
	// ours and theirs are the labels of the markers.
	ours, theirs string
}

func (r merged) clean() bool { return len(r.stages) == 0 }

func (r merged) conflicts() (paths []string) {
	for _, stage := range r.stages {
		_, file, _ := strings.Cut(stage, "\t")
		paths = append(paths, file)
	}
	return slices.Compact(paths)
}

func (m *merger) merge(changes []edit) merged {
	if len(changes) == 0 {
		return merged{tree: m.onto}
	}
	return m.mergeEach([]step{{-1, changes}})[0]
}

// mergeExcluding is like merge, for a base that holds changes which the host has not committed. They are
// left out of the result, except in a file where the clone's changes depend on them.
func (m *merger) mergeExcluding(changes, uncommitted []edit) merged {
	for _, e := range uncommitted {
		m.whole[e.path] = e.from.absent() || e.to.absent()
	}
	result := m.merge(changes)
	if errors.Is(m.s.err, errOldGit) && len(uncommitted) > 0 {
		// Such a git cannot separate them at all.
		m.s.err = nil
		maps.Copy(m.whole, pathsOf(uncommitted))
		return m.merge(changes)
	}
	// A conflict over a renamed file is reported under its new name, hence the second try.
	for _, entangled := range [][]edit{only(uncommitted, result.conflicts()), uncommitted} {
		if result.clean() || !slices.ContainsFunc(entangled, func(e edit) bool { return !m.whole[e.path] }) {
			continue
		}
		maps.Copy(m.whole, pathsOf(entangled))
		result = m.merge(changes)
	}
	return result
}

// overlaps reports whether the host has changed the same path in a different way.
func (m *merger) overlaps(e edit) bool {
	if h, changed := m.host[e.path]; changed && !m.whole[e.path] && e.to != h.from && (e.to != h.to || e.to.absent() && m.hostAdded) {
		return true
	}
	for dir := path.Dir(e.path); dir != "." && !e.to.absent(); dir = path.Dir(dir) {
		if h, changed := m.host[dir]; changed && !h.to.absent() {
			return true
		}
	}
	return m.filled[e.path]
}

// mergeEach merges the tree of each step. One process builds them all, and git's merge is
// needed only if both sides have changed the same place.
func (m *merger) mergeEach(steps []step) []merged {
	overlaps := slices.ContainsFunc(steps, func(st step) bool { return slices.ContainsFunc(st.edits, m.overlaps) })
	// Without an overlap the edits are applied directly to the host's tree. With one, they are applied to the base.
	follows := func(file string) bool { return !overlaps || m.whole[file] }
	var b treeBuilder
	var root, ours int
	if overlaps {
		var settled []edit
		for file, h := range m.host {
			if follows(file) {
				settled = append(settled, h)
			}
		}
		root = b.commit(0, m.base, settled)
		ours = b.commit(root, m.onto, nil)
	} else {
		root = b.commit(0, m.onto, nil)
	}
	marks := make([]int, len(steps))
	for i, st := range steps {
		edits, parent := slices.Clone(st.edits), root
		for j, e := range edits {
			if h, changed := m.host[e.path]; changed && e.to == h.from && follows(e.path) {
				edits[j].to = h.to
			}
		}
		if st.after >= 0 {
			parent = marks[st.after]
		}
		marks[i] = b.commit(parent, "", edits)
	}
	commits, trees := m.s.build(&b)
	results := make([]merged, len(steps))
	for i, mark := range marks {
		results[i].tree = trees[mark]
		if overlaps {
			results[i] = m.s.mergeCommits(commits[ours], commits[mark])
		}
	}
	return results
}

var errOldGit = fault.Errorf("both sides have changed a file, and merging it needs git 2.38 or later; upgrade git, %s", otherWay)

func (s *session) mergeCommits(ours, theirs string) merged {
	// A new file stays where the diff shows it, even if the host has moved its neighbours.
	output, _ := s.try("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
	if failed, ok := errors.AsType[*gitError](s.err); ok && failed.command == "merge-tree" && strings.Contains(failed.stderr, "git merge-tree <") {
		s.err = errOldGit
	}
	records := strings.Split(strings.TrimRight(output, "\x00"), "\x00")
	return merged{tree: records[0], stages: records[1:], ours: ours, theirs: theirs}
}

// withoutConflicts returns the merged tree with the host's version of each file that has a conflict.
func (m *merger) withoutConflicts(r merged) string {
	if r.clean() {
		return r.tree
	}
	return m.s.patched(r.tree, only(m.s.edits(r.tree, m.onto), r.conflicts()))
}

// withLabels returns the merged tree with readable names in its markers, instead of the ids of temporary commits.
func (m *merger) withLabels(r merged, ours, theirs string) string {
	s, labels := m.s, strings.NewReplacer(r.ours, ours, r.theirs, theirs)
	marked := slices.DeleteFunc(only(s.edits(m.onto, r.tree), r.conflicts()), func(e edit) bool { return !strings.HasPrefix(e.to.mode, "100") })
	for i, e := range marked {
		var content []byte
		s.stream(nil, func(blob io.Reader) (err error) {
			content, err = files.ReadAll(blob, maxPack)
			return err
		}, "cat-file", "blob", e.to.id)
		if bytes.Contains(content, []byte(r.ours)) {
			marked[i].to.id = s.runWithInput(labels.Replace(string(content)), "hash-object", "-w", "--stdin")
		}
	}
	return s.patched(r.tree, marked)
}
