package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	records "boxbuild/internal/box/history"
	"boxbuild/internal/state"
	"boxbuild/runtime"
)

// editing is a script that changes the files that a command picks from the tracked ones.
func editing(pick string) string {
	return `git ls-files -z | ` + pick + ` | xargs -0 sh -c 'for f; do [ -L "$f" ] || [ ! -f "$f" ] || echo more >>"$f"; done' sh`
}

const oneFile, allFiles = "tail -zn 1", "cat"

// workJobs have for their peer a plain git clone on the host, whose files can run anything there.
func (l *lab) workJobs(engine *runtime.Engine, dir string) []job {
	clones, plain, other := engine.Clones(), l.workspace()+"/plain", l.workspace()+"/other"
	for _, copied := range []string{plain, other} {
		l.output("git", "clone", "--quiet", "--config", "user.name=Bench", "--config", "user.email=bench@example.com", "--config", "gc.auto=0", dir, copied)
	}
	inClone := func(script string) func() { return func() { l.typed(dir, "run --clone work sh -ec", script) } }
	inPlain := func(script string) func() { return func() { output(l.in(plain, "sh", "-ec", script)) } }
	pull := "sh -e " + write(fmt.Sprintf("git -C %s commit --quiet --all --message Edit; git -C %s pull --quiet --ff-only %[1]s", plain, other), l.work, "pull.sh")
	status := "git -C " + plain + " status"
	list := func() { must(clones.List(l.ctx, dir)) }

	inClone("true")()
	jobs := []job{{work: "work list of a new clone", cli: "work list", says: "unchanged", api: list, peer: status, peerName: "git status"}}
	for _, change := range [][2]string{{"one file", oneFile}, {"all files", allFiles}} {
		edit, edited := editing(change[1]), false
		ensureEdited := func() {
			if !edited {
				inClone(edit)()
				edited = true
			}
		}
		// The peer needs its edit before its first sample, and another after each commit.
		first := true
		jobs = append(jobs, job{
			work: "work diff of " + change[0], cli: "work diff work", says: "+more", peer: "git -C " + plain + " diff HEAD", peerName: "git diff",
			api: func() {
				must(clones.Diff(l.ctx, dir, "work", func(patch io.Reader) error { _, err := io.Copy(io.Discard, patch); return err }))
			},
			before: func() {
				if ensureEdited(); first {
					inPlain(edit)()
					first = false
				}
			},
		}, job{
			work: "work apply of " + change[0], cli: "work apply work", says: "applied to", peer: pull, peerName: "git commit and pull",
			api: func() {
				_, applied, err := clones.Apply(l.ctx, dir, "work", runtime.ApplyOptions{})
				expect(string(must(applied, err).Outcome), string(runtime.OutcomeFastForward))
			},
			before: ensureEdited, after: func() { edited = false }, afterPeer: inPlain(edit),
		})
	}
	return append(jobs, job{
		work: "work discard", cli: "work discard work", before: inClone("true"),
		api: func() { check(clones.Discard(l.ctx, dir, "work", runtime.DiscardOptions{})) },
	})
}

func (l *lab) undoJobs(dir string) []job {
	past := must(runtime.OpenHistory(runtime.Options{}))
	edit := func() { l.typed(dir, "run --user 0 sh -ec", editing(oneFile)) }
	return []job{{
		work: "undo of one file", cli: "undo --yes", says: "revert", before: edit,
		api: func() { must(must(past.PlanUndo(l.ctx, runtime.UndoOptions{Dir: dir})).Apply(l.ctx, false)) },
	}}
}

// historyCommands fill the history with copies of a real run's entry, up to the most that it keeps.
func (l *lab) historyCommands(dir string) {
	l.typed(dir, "run --user 0 touch new")
	l.typed(dir, "run --user 0 true")
	store, past := records.In(must(state.Default())), must(runtime.OpenHistory(runtime.Options{}))
	entries := must(store.All(check))
	entry, count := *entries[len(entries)-1], len(entries)
	list := func(with ...string) func() { return func() { must(past.List(runtime.HistoryOptions{With: with})) } }
	var copies []string
	for _, size := range []int{count, records.MaxEntries} {
		for ; count < size; count++ {
			entry.ID = fmt.Sprintf("%08x", count)
			copies = append(copies, write(string(must(json.Marshal(entry))), store.Dir(), entry.ID+".json"))
		}
		l.timeJobs(dir, fmt.Sprint(size, " entries"), []job{
			{cli: "history --all", says: "true", api: list()},
			{cli: "history --all --json", says: entry.ID},
			{cli: "history --all --with git", says: "apt:git@", api: list("git")},
			{cli: "history --all --with left-pad", api: list("left-pad")},
			{work: "history ID", cli: "history " + entry.ID, says: filepath.Base(dir), api: func() { must(past.Get(l.ctx, entry.ID)) }},
			{cli: "undo --dry-run", api: func() { must(past.PlanUndo(l.ctx, runtime.UndoOptions{Dir: dir})) }},
		})
	}
	for _, file := range copies {
		check(os.Remove(file))
	}
}
