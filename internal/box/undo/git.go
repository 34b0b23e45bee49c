package undo

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/box/snapshot"
	"boxbuild/internal/files"
	"boxbuild/internal/gitstate"
)

const (
	packedRefs = "packed-refs"
	stashRef   = "refs/stash"
	maxPointer = 8 << 10
)

// A gitPlanner corrects the steps in a git folder, whose files are not independent of each other.
type gitPlanner struct {
	*planner
	git                *checkpoint.Entry
	before, after, now map[string]string
	// foreign has the prefixes, in the git folder, of the work trees that were not mounted in the box.
	foreign []string
}

// planGit corrects the steps below a git folder.
func (p *planner) planGit(git *checkpoint.Entry, steps []step) []step {
	if !checkpoint.IsGit(git.Before) {
		// Later commits depend on the objects of a repository that the box made.
		if p.changedSince(git) {
			markLater(steps, func(step) bool { return true })
		}
		return steps
	}
	refs := func(n *snapshot.Node) map[string]string { return gitstate.Refs(p.f.Store.FS(n)) }
	g := gitPlanner{planner: p, git: git, before: refs(git.Before), after: refs(git.After), now: refs(git.Now)}
	g.findForeign()
	if len(g.foreign) > 0 || !maps.Equal(g.after, g.now) || !p.f.Store.Same(git.After.Find(packedRefs), git.Now.Find(packedRefs)) {
		// A ref may be loose or in packed-refs, and either may hold a later change.
		steps = slices.DeleteFunc(steps, func(s step) bool { return g.name(s) == packedRefs || strings.HasPrefix(g.name(s), "refs/") })
		steps = append(steps, g.refSteps()...)
	}
	markLater(steps, func(s step) bool { return s.have != nil && g.isForeign(g.name(s)) })
	isStash := func(s step) bool { return strings.TrimPrefix(g.name(s), "logs/") == stashRef }
	if slices.ContainsFunc(steps, func(s step) bool { return isStash(s) && s.obstacle == Later }) {
		markLater(steps, isStash)
	}
	if git.After == nil {
		return steps
	}
	// Later changes to reflogs and git's scratch files are not worth a question to the user.
	return slices.DeleteFunc(steps, func(s step) bool {
		isLog := strings.Contains("/"+g.name(s)+"/", "/logs/") && !isStash(s)
		return s.obstacle == Later && s.ref == nil && (isLog || slices.Contains(gitScratch, path.Base(s.path)))
	})
}

var gitScratch = []string{"FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "AUTO_MERGE"}

// name is a step's path in the git folder, or "" if it is in a nested git folder.
func (g *gitPlanner) name(s step) string {
	if s.git != g.git {
		return ""
	}
	return strings.TrimPrefix(s.path, g.git.Path+"/")
}

func (g *gitPlanner) findForeign() {
	dir := filepath.Join(g.f.Path, g.git.Path)
	outside := func(workTree string) bool {
		return !slices.ContainsFunc(g.folders, func(folder string) bool { return files.Within(folder, workTree) })
	}
	if filepath.Base(dir) == ".git" && outside(filepath.Dir(dir)) {
		g.foreign = append(g.foreign, "")
	}
	for _, linked := range g.git.Now.Folder("worktrees").Children() {
		prefix := "worktrees/" + linked.Name + "/"
		pointer, _ := files.ReadRegular(os.DirFS(dir), prefix+"gitdir", maxPointer)
		entry := strings.TrimSpace(string(pointer))
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, prefix, entry)
		}
		if outside(files.RealPath(entry)) && files.Exists(entry) {
			g.foreign = append(g.foreign, prefix)
		}
	}
}

// isForeign reports whether a file or a branch belongs to a work tree that the box did not
// have. A change there while the box ran is most likely the user's.
func (g *gitPlanner) isForeign(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	common := slices.Contains([]string{"", "objects", "refs", packedRefs, "worktrees", "shallow", "lfs"}, first) || strings.HasPrefix(name, "logs/refs")
	return slices.ContainsFunc(g.foreign, func(prefix string) bool {
		return g.now[prefix+"HEAD"] == "ref: "+strings.TrimPrefix(name, "logs/") || prefix == "" && !common || prefix != "" && within(prefix[:len(prefix)-1], name)
	})
}

// A refChange gives a ref a value, or with "" removes it.
type refChange struct{ name, value string }

func (g *gitPlanner) refSteps() (steps []step) {
	checkedOut := map[string]bool{}
	for name, value := range g.now {
		if path.Base(name) == "HEAD" && value != g.after[name] {
			checkedOut[strings.TrimPrefix(value, "ref: ")] = true
		}
	}
	for _, name := range refNames(g.before, g.after) {
		s := step{path: snapshot.Join(g.git.Path, name), action: Revert, have: g.git.Now.Find(name), git: g.git, ref: &refChange{name, g.before[name]}}
		switch {
		case !strings.HasPrefix(name, "refs/") || strings.Contains(name, "@{") || !filepath.IsLocal(name) || path.Clean(name) != name || !g.chosen(s.path):
			continue
		case g.before[name] == g.after[name] || g.before[name] == g.now[name]:
			continue
		case g.before[name] == "":
			s.action = Remove
		case g.now[name] == "":
			s.action = Restore
		}
		loose := &checkpoint.Entry{Path: s.path, After: g.git.After.Find(name)}
		if g.now[name] != g.after[name] || g.now[name] != "" && (checkedOut[name] || g.isForeign(name) || g.f.AfterEnd(loose)) {
			s.obstacle = Later
		}
		steps = append(steps, s)
	}
	return steps
}

func refNames(some, others map[string]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(some)), maps.Keys(others)))))
}

func (p *planner) changedSince(s *checkpoint.Entry) bool {
	if s.Now != nil && !p.f.Same(s, checkpoint.After, checkpoint.Now) && !slices.Contains(gitScratch, s.Now.Name) {
		return true
	}
	for child := range s.Children() {
		if p.changedSince(child) {
			return true
		}
	}
	return false
}
