package clone

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"boxbuild/internal/text"
)

//go:embed land.sh
var landScript string

// A landing is all that an apply changes on the host.
type landing struct {
	// branch moves from head, which is empty for a new one, to tip.
	branch, head, tip string
	// With mergeMessage the branch stays, and the merge of tip is left in progress.
	mergeMessage string
	// checkout is empty if no file changes.
	checkout checkout
	// keeperRef moves from kept to keeper, from which every needed object is reachable.
	keeperRef, kept, keeper string
}

var errHalfDone = errors.New("the apply failed, and not every file could be put back; 'git status' lists them, and 'git restore' brings back what was committed")

// land does every step that can fail in the scratch folder, and then runs land.sh.
func (s *session) land(l *landing) {
	t, c := s.repo.scratch, l.checkout
	s.fail(os.Mkdir(t.path("new"), 0o700))
	revisions := []string{l.keeper, "^" + l.kept, "^" + cmp.Or(l.head, l.kept)}
	if l.mergeMessage != "" {
		// The index of a conflict can name files that the merge has made.
		revisions = append(revisions, c.objects()...)
	}
	// With --local, nothing that the repository has is stored again.
	s.runWithInput(lines(revisions), "pack-objects", "--revs", "--local", "--quiet", "--delta-base-offset", "--window=0", t.path("new/pack"))

	contents := map[string]string{"before": c.before, "after": c.after}
	if l.mergeMessage != "" {
		s.fail(os.Mkdir(t.path("merge"), 0o700))
		contents["merge/MERGE_HEAD"], contents["merge/MERGE_MSG"] = l.tip+"\n", l.mergeMessage+"\n"
	}
	for name, content := range contents {
		s.fail(os.WriteFile(t.path(name), []byte(content), 0o666))
	}
	var script strings.Builder
	for name, value := range map[string]string{
		"scratch": t.dir, "objects": s.repo.objects, "index": s.path("index"), "git_dir": s.gitDir(),
		"ref": "refs/heads/" + l.branch, "head": l.head, "tip": l.tip, "keeper_ref": l.keeperRef, "keeper": l.keeper, "from": c.from, "to": c.to,
	} {
		fmt.Fprintf(&script, "%s=%s\n", name, text.ShellQuote(value))
	}
	// A link to a file changes its ctime, and git would read it again.
	git := slices.Concat([]string{s.repo.git, "-c", "core.trustctime=false", "-c", "checkout.workers=0"}, hostSettings)
	fmt.Fprintf(&script, "git() { %s \"$@\"; }\n", text.ShellJoin(git))
	s.fail(context.Cause(s.ctx))
	if s.err != nil {
		return
	}
	restore, err := backUp(s.repo.Dir, t.path("old"), c.files)
	s.fail(cmp.Or(err, context.Cause(s.ctx)))
	if s.err != nil {
		return
	}
	// The braces make the shell parse the whole script before any command can consume its input.
	input := fmt.Sprintf("{\n%srestore() {\n%s}\n%s} </dev/null\n", &script, restore, landScript)
	output, err := runDetached(s.program(context.WithoutCancel(s.ctx), shell, "-s"), input)
	reason := strings.Join(text.Few(strings.Split(strings.TrimSpace(string(output)), "\n"), 3), "; ")
	if exit, ran := errors.AsType[*exec.ExitError](err); !ran {
		s.err = err
	} else if exit.ExitCode() == 1 {
		s.err = errors.New(reason)
	} else if exit.ExitCode() == 3 {
		s.err = fmt.Errorf("the disk is full; free some space, and apply again (%s)", reason)
	} else {
		s.err = fmt.Errorf("%w (%s)", errHalfDone, reason)
	}
}

// objects names the tree that is checked out, and the files that the index has in addition.
func (c checkout) objects() []string {
	ids := []string{c.to}
	for record := range strings.SplitSeq(c.after, "\x00") {
		if fields := strings.Fields(record); len(fields) > 1 && fields[0] != absentMode && fields[0] != gitlinkMode {
			ids = append(ids, fields[1])
		}
	}
	return ids
}
