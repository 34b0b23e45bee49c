package clone

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"boxbuild/internal/fault"
)

// A sheet is a file with two lines that can change, too far apart to conflict. The zero sheet is no file.
type sheet [2]string

// The model knows folders of such files, and nothing of commits.
type sheets map[string]sheet

var modelFiles = []string{"f1", "f2", "f3", "d/f4", "d/f5", "d/e/f6"}

// merge3 is the whole model: what a side has changed wins, and two different changes conflict.
func merge3(base, ours, theirs sheet) (merged sheet, clean bool) {
	switch {
	case ours == base || ours == theirs:
		return theirs, true
	case theirs == base:
		return ours, true
	case base == sheet{} || ours == sheet{} || theirs == sheet{}:
		return merged, false
	}
	for i := range merged {
		merged[i] = ours[i]
		if ours[i] == base[i] {
			merged[i] = theirs[i]
		} else if theirs[i] != base[i] && theirs[i] != ours[i] {
			return merged, false
		}
	}
	return merged, true
}

// modelPrelude writes those files. Each has lines of its own, so that git sees no rename.
const modelPrelude = `write() {
	if [ -f "$1" ]; then sed -i "$2s/.*/$3/" "$1"; else mkdir -p "$(dirname "$1")"; { echo "$3"; seq -f "$1 is a file with the line %g" 8; echo "$3"; } >"$1"; fi
}
save() { git add -A; git commit -q --allow-empty -m "$1"; }
git() { command git -c advice.detachedHead=false -c merge.directoryRenames=false "$@"; }
`

type propertyCase struct {
	*rapid.T
	root string
}

func (c propertyCase) TempDir() string {
	dir, err := os.MkdirTemp(c.root, "")
	require.NoError(c, err)
	return dir
}

// A world is a repository and its clone, and what the model remembers of them.
type world struct {
	*rig
	t *rapid.T
	// known is the folder that both sides last agreed on, and agreedAt the host's commit then.
	known, agreedAt sheets
	// brought has the messages of the agent's commits that have been applied, and amended those rewritten since.
	brought, amended map[string]bool
	count            int
}

func parseSheet(content string) sheet {
	all := strings.Split(strings.TrimSpace(content), "\n")
	return sheet{all[0], all[len(all)-1]}
}

func (w *world) folder(dir string) sheets {
	found := sheets{}
	for _, file := range modelFiles {
		content, _ := os.ReadFile(filepath.Join(dir, file))
		found[file] = parseSheet(string(content))
	}
	return found
}

func (w *world) committed(revision string) sheets {
	dir := w.rig.t.TempDir()
	w.onHost("git archive " + revision + " | tar -xC " + dir)
	return w.folder(dir)
}

// script draws one of some scripts, and fills in a FILE, a LINE and a unique WORD.
func (w *world) script(side string, choices ...string) string {
	w.count++
	return modelPrelude + strings.NewReplacer(
		"FILE", rapid.SampledFrom(modelFiles).Draw(w.t, "file"),
		"LINE", rapid.SampledFrom([]string{"1", "10"}).Draw(w.t, "line"),
		"WORD", fmt.Sprint(side, w.count),
	).Replace(rapid.SampledFrom(choices).Draw(w.t, side))
}

var everydayWork = []string{
	"write FILE LINE WORD",
	"write FILE LINE WORD; save WORD",
	"write FILE LINE WORD; git add FILE; git commit -qm WORD FILE",
	"rm -f FILE",
	"rm -f FILE; save WORD",
	"save WORD",
}

var rewrites = []string{
	"write FILE LINE WORD; git add FILE; git commit -q --amend --no-edit --allow-empty",
	"git rm -qf --ignore-unmatch FILE; git commit -q --amend --no-edit --allow-empty",
	"git reset -q --hard HEAD^ 2>/dev/null || true",
	"if git reset -q --soft HEAD~2 2>/dev/null; then git commit -q --allow-empty -m WORD; fi",
	"GIT_COMMITTER_NAME=WORD git rebase -qf HEAD~2 >/dev/null 2>&1 || git rebase --abort 2>/dev/null || true",
	"git reset -q --hard; git clean -qfd",
}

func (w *world) agentWorks() {
	const merge = `save WORD-0; git switch -qc WORD; write FILE LINE WORD; save WORD-1; git switch -q main
git commit -q --allow-empty -m WORD-2; git merge -q --no-ff -m WORD WORD; git branch -qd WORD`
	script := w.script("agent", slices.Concat(everydayWork, everydayWork, rewrites, []string{merge})...)
	if strings.Contains(script, "--amend") || strings.Contains(script, "rebase") {
		for message := range strings.Lines(w.inBox("git log -8 --format=%s")) {
			w.amended[strings.TrimSpace(message)] = true
		}
	}
	w.inBox("export GIT_AUTHOR_NAME=agent\n" + script)
}

func (w *world) hostWorks() {
	w.onHost(w.script("host", slices.Concat(everydayWork, rewrites, []string{"git gc -q --prune=now"})...))
}

func (w *world) changed(to sheets) (paths []string) {
	for _, file := range slices.Sorted(maps.Keys(to)) {
		if to[file] != w.known[file] {
			paths = append(paths, file)
		}
	}
	return paths
}

func (w *world) applies() {
	t, theirs, head := w.t, w.folder(w.box), w.onHost("git rev-parse HEAD")
	committed, folder, before := w.committed(head), w.folder(w.repo.Dir), w.hostState()
	var conflicts []string
	inTheWay, uncommitted := false, false
	for _, file := range w.changed(theirs) {
		base, ours := w.known[file], committed[file]
		if dirty := folder[file] != ours; dirty && folder[file] == base {
			// The clone has seen it.
			uncommitted, folder[file] = true, theirs[file]
			if merged, clean := merge3(base, ours, theirs[file]); clean {
				committed[file] = merged
			} else {
				committed[file] = theirs[file]
			}
		} else if merged, clean := merge3(base, ours, theirs[file]); clean {
			inTheWay, uncommitted = inTheWay || dirty && folder[file] != merged, uncommitted || dirty
			committed[file], folder[file] = merged, merged
		} else {
			inTheWay, conflicts = inTheWay || dirty, append(conflicts, file)
		}
	}

	result, err := w.apply("", func(work *Work) { require.Equal(t, w.changed(theirs), w.shown(work)) })
	if inTheWay || len(conflicts) > 0 && uncommitted {
		require.ErrorIs(t, err, fault.ErrConflict)
		require.Equal(t, before, w.hostState())
		return
	}
	require.NoError(t, err)
	require.Equal(t, conflicts, result.Conflicts)
	if len(conflicts) > 0 && rapid.Bool().Draw(t, "abort") {
		w.onHost("git merge --abort")
		require.Equal(t, before, w.hostState())
		return
	} else if len(conflicts) > 0 {
		for _, file := range conflicts {
			w.onHost(modelPrelude + fmt.Sprintf("rm -f %s; write %[1]s 1 settled; git add %[1]s", file))
			committed[file], folder[file] = sheet{"settled", "settled"}, sheet{"settled", "settled"}
		}
		w.onHost("git commit -q --allow-empty -m settled")
	}
	require.Equal(t, committed, w.committed("HEAD"), "the branch")
	require.Equal(t, folder, w.folder(w.repo.Dir), "the folder")
	w.onHost("git merge-base --is-ancestor " + head + " HEAD; git diff --cached --quiet; git fsck --connectivity-only --no-dangling")
	w.checkCommits(head)
	w.known, w.agreedAt = theirs, committed
}

// checkCommits holds that the branch got each new commit of the agent's once, and none of the host's.
func (w *world) checkCommits(head string) {
	arrived := map[string]int{}
	for line := range strings.Lines(w.onHost("git log --format='%an %s' " + head + "..HEAD")) {
		author, message, _ := strings.Cut(strings.TrimSpace(line), " ")
		arrived[message]++
		if strings.HasPrefix(message, "agent") {
			require.Equal(w.t, "agent", author)
			require.True(w.t, !w.brought[message] || w.amended[message], "%s came again", message)
			require.Equal(w.t, 1, arrived[message], message)
		} else if !w.amended[message] {
			require.NotRegexp(w.t, "^host|^first|^Bring|^What", message)
		}
	}
	// A commit may be left out if the host has all that it changes, which can only be deletions here.
	for message := range strings.Lines(w.inBox("git log --no-merges --diff-filter=AM --format=%s")) {
		message = strings.TrimSpace(message)
		if strings.HasPrefix(message, "agent") && !w.brought[message] && arrived[message] == 0 {
			require.Empty(w.t, w.inBox("git log --format= -p --grep='^"+message+"$' | grep -x '+"+message+"' || true"), "%s is missing", message)
		}
	}
	for message := range strings.Lines(w.inBox("git log --format=%s")) {
		w.brought[strings.TrimSpace(message)] = true
	}
	clear(w.amended)
}

func (w *world) syncs() {
	t, ours, before := w.t, w.folder(w.box), w.hostState()
	committed, folder := w.committed("HEAD"), w.folder(w.repo.Dir)
	given, want := maps.Clone(committed), maps.Clone(ours)
	var conflicts []string
	for _, file := range w.changed(committed) {
		if folder[file] != committed[file] && committed[file] == w.agreedAt[file] {
			given[file] = w.known[file] // It is still uncommitted.
		} else if merged, clean := merge3(w.known[file], ours[file], committed[file]); clean {
			want[file] = merged
		} else {
			conflicts, want[file] = append(conflicts, file), sheet{"agreed", "agreed"}
		}
	}
	result, err := w.sync()
	require.NoError(t, err)
	require.Equal(t, conflicts, result.Conflicts)
	require.Equal(t, before, w.hostState())
	if len(conflicts) > 0 && rapid.Bool().Draw(t, "abort") {
		w.inBox("git merge --abort")
		require.Equal(t, ours, w.folder(w.box))
		return
	}
	for _, file := range conflicts {
		w.inBox(modelPrelude + fmt.Sprintf("rm -f %s; write %[1]s 1 agreed; git add %[1]s", file))
	}
	require.Equal(t, want, w.folder(w.box))
	if result.Outcome != UpToDate {
		w.known, w.agreedAt = given, committed
	}
	if len(conflicts) > 0 {
		require.Equal(t, w.changed(want), w.shown(w.receive()), "before the merge is committed")
		w.inBox("git commit -qm agreed")
	}
	if result.Outcome != UpToDate {
		// Going back to before a sync is a change like any other, which this model does not follow.
		w.inBox("for i in 1 2 3 4 5 6 7 8; do git commit -q --allow-empty -m padding; done")
	}
}

// TestApplyAgreesWithAModel lets both sides work and rewrite their history between applies and
// syncs. Explore further with -rapid.seed and -rapid.checks.
func TestApplyAgreesWithAModel(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "15"} {
		if !given[name] {
			require.NoError(t, flag.Set(name, value))
		}
	}
	parallelOnLinux(t)
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		w, c := &world{t: t, brought: map[string]bool{}, amended: map[string]bool{}}, propertyCase{T: t, root: root}
		c.root = c.TempDir()
		t.Cleanup(func() { _ = os.RemoveAll(c.root) })
		setup := modelPrelude + "write f1 1 host; write f2 1 host; save host; write d/f4 1 host; save host\n"
		for range rapid.IntRange(0, 3).Draw(t, "changes before") {
			setup += w.script("host", "write FILE LINE WORD", "rm -f FILE") + "\n"
		}
		w.rig = newRigIn(c, c.TempDir(), setup)
		w.known, w.agreedAt = w.folder(w.box), w.committed("HEAD")
		for range 4 {
			for range rapid.IntRange(1, 3).Draw(t, "the agent's steps") {
				w.agentWorks()
			}
			for range rapid.IntRange(0, 2).Draw(t, "the host's steps") {
				w.hostWorks()
			}
			if rapid.IntRange(0, 3).Draw(t, "sync") == 3 {
				w.syncs()
			}
			w.applies()
		}
	})
}
