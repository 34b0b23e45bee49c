package clone

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A treeBuilder collects input for git fast-import. Its commits are on no branch.
type treeBuilder struct {
	input strings.Builder
	marks int
}

const builderRef = "refs/boxbuild-scratch"

var pathEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// commit adds a commit that applies the edits to tree, or to its parent's tree if tree
// is "", and returns its mark. Parent 0 means none.
func (b *treeBuilder) commit(parent int, tree string, edits []edit) int {
	b.marks++
	fmt.Fprintf(&b.input, "reset %s\ncommit %[1]s\nmark :%d\ncommitter %s <%s> 0 +0000\ndata 0\n", builderRef, b.marks, ownName, ownEmail)
	if parent != 0 {
		fmt.Fprintf(&b.input, "from :%d\n", parent)
	}
	if tree != "" {
		fmt.Fprintf(&b.input, "M 040000 %s \"\"\n", tree)
	}
	// Deletions come first, since a folder may take the place of a file.
	for _, e := range edits {
		if e.to.absent() {
			fmt.Fprintf(&b.input, "D \"%s\"\n", pathEscapes.Replace(e.path))
		}
	}
	for _, e := range edits {
		if !e.to.absent() {
			fmt.Fprintf(&b.input, "M %s %s \"%s\"\n", e.to.mode, e.to.id, pathEscapes.Replace(e.path))
		}
	}
	fmt.Fprintf(&b.input, "\nget-mark :%d\nls :%[1]d \"\"\n", b.marks)
	return b.marks
}

var crashReport = regexp.MustCompile(`fast_import_crash_\d+`)

// build returns the builder's commits and their trees, by their marks.
func (s *session) build(b *treeBuilder) (commits, trees map[int]string) {
	// A ref that is reset at the end is not written.
	output := s.runWithInput(b.input.String()+"reset "+builderRef+"\n", "-c", noFlush, "-c", "fastimport.unpackLimit=0", "-c", "core.ignoreCase=false", "fast-import", "--quiet")
	if failed, ok := errors.AsType[*gitError](s.err); ok && crashReport.MatchString(failed.stderr) {
		_ = os.Remove(s.repo.session(s.ctx).path(crashReport.FindString(failed.stderr)))
	}
	commits, trees = map[int]string{}, map[int]string{}
	// Each answer is "COMMIT" and then "040000 tree TREE".
	for answer := range slices.Chunk(strings.Fields(output), 4) {
		mark := len(commits) + 1
		commits[mark], trees[mark] = answer[0], answer[len(answer)-1]
	}
	return commits, trees
}
