package clone

import (
	"slices"
	"strconv"
	"strings"
)

// The author of the commits that boxbuild makes for its own use, here and in the box.
const (
	ownName  = "boxbuild"
	ownEmail = "boxbuild@localhost"
)

// A commit is one of the clone's.
type commit struct {
	id, tree string
	parents  []string
	// rest is what follows the parents: author, committer and message, without signatures.
	rest string
}

// own reports whether boxbuild made the commit, so that its message need not be preserved.
func (c commit) own() bool { return strings.HasPrefix(c.rest, "author "+ownName+" <"+ownEmail+">") }

func parseCommit(id, raw string) commit {
	c, signature := commit{id: id}, false
	headers, message, _ := strings.Cut(raw, "\n\n")
	for line := range strings.SplitSeq(strings.TrimSuffix(headers, "\n"), "\n") {
		name, value, _ := strings.Cut(line, " ")
		if name != "" {
			signature = strings.HasPrefix(name, "gpgsig") || name == "mergetag"
		}
		switch {
		case name == "tree" && c.tree == "":
			c.tree = value
		case name == "parent" && c.rest == "":
			c.parents = append(c.parents, value)
		case !signature:
			c.rest += line + "\n"
		}
	}
	c.rest += "\n" + message
	return c
}

// newCommits returns the commits that no transfer has covered, parents first. The last is the snapshot.
func (s *session) newCommits(w *Work) []commit {
	// A sync covers only itself, since the branch may lack the applies that it built on.
	covered, synced := []string{w.Base, w.since[0].Head}, map[string]bool{}
	for _, t := range w.since[1:] {
		synced[t.Head] = true
	}
	for _, t := range syncs(w.past) {
		if !synced[t.Head] {
			covered = append(covered, t.Head)
		}
	}
	all := remember(s, "commits", append(covered, w.snapshot), func() []commit { return s.readCommits(w.snapshot, covered) })
	return slices.DeleteFunc(slices.Clone(all), func(c commit) bool {
		return synced[c.id] || c.own() && strings.Contains(c.rest, "\n\n"+sharedMessage)
	})
}

// readCommits returns the commits that tip has and the others lack, parents first.
func (s *session) readCommits(tip string, others []string) (all []commit) {
	ids := s.runWithInput(revisionsWithout(tip, others), "rev-list", "--topo-order", "--reverse", "--stdin")
	// Each object is "ID TYPE SIZE", a line break, its bytes and another line break.
	for output := s.runWithInput(ids+"\n", "cat-file", "--batch"); output != "" && s.err == nil; {
		header, rest, _ := strings.Cut(output, "\n")
		fields := strings.Fields(header)
		size, _ := strconv.Atoi(fields[len(fields)-1])
		all, output = append(all, parseCommit(fields[0], rest[:size])), strings.TrimPrefix(rest[size:], "\n")
	}
	return all
}

// countCommits counts the new commits that the clone's user made.
func (s *session) countCommits(w *Work) int {
	return len(slices.DeleteFunc(s.newCommits(w), commit.own))
}

// copyOf returns a commit with the author, committer and message of c.
func (s *session) copyOf(c commit, tree string, parents []string) string {
	if tree == c.tree && slices.Equal(parents, c.parents) {
		return c.id
	}
	raw := "tree " + tree + "\n"
	for _, parent := range parents {
		raw += "parent " + parent + "\n"
	}
	return s.runWithInput(raw+c.rest, "hash-object", "-t", "commit", "-w", "--stdin")
}

// ownCommit is like commit, with boxbuild as the author instead of the user.
func (s *session) ownCommit(tree, message string, parents ...string) string {
	env := s.env
	defer func() { s.env = env }()
	s.env = append(slices.Clip(env), "GIT_AUTHOR_NAME="+ownName, "GIT_AUTHOR_EMAIL="+ownEmail, "GIT_COMMITTER_NAME="+ownName, "GIT_COMMITTER_EMAIL="+ownEmail)
	return s.run(commitTree(tree, message, parents)...)
}
