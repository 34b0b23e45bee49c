package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
)

const cloneFiles = 10_000

func (l *lab) clones() {
	l.needStockImage()
	repository := l.repository(cloneFiles)
	start := func(dir, name string) *exec.Cmd { return l.in(dir, boxbuild, "run", "--clone", name, "true") }
	discard := func(dir, name string) *exec.Cmd { return l.in(dir, boxbuild, "work", "discard", "--yes", name) }

	const cloneAndRun = "git clone and run"
	r := l.row("the first run on a clone of 10,000 files", "s", times(1.5, cloneAndRun))
	r.try(func() {
		copied := l.path("clone")
		r.interleave(l.rounds,
			candidate{ours, func() { output(start(repository, "first")) }, func() { output(discard(repository, "first")) }},
			candidate{cloneAndRun, func() {
				l.output("git", "clone", "--quiet", "--no-local", repository, copied)
				l.output(boxbuild, "run", "--user", "0", "--workspace", copied, "true")
			}, func() { check(os.RemoveAll(copied)) }})
	})

	const plain = "run"
	l.race(l.row("a later run on that clone", "s", times(1.2, plain)),
		candidate{name: ours, work: func() { output(start(repository, "kept")) }},
		l.candidate(plain, boxbuild, "run", "--user", "0", "--workspace", repository, "true"))

	const small = "10,000 files"
	r = l.row("the client's peak memory in cloning 100,000 files", "MB", times(1.2, small))
	r.try(func() {
		for who, dir := range map[string]string{small: repository, ours: l.repository(10 * cloneFiles)} {
			cmd := start(dir, "measured")
			peak := l.withPeakMemory(cmd)
			output(cmd)
			r.add(who, peak())
			output(discard(dir, "measured"))
		}
	})

	r = l.row("twenty first runs on clones of 10,000 files, at once", "s")
	r.try(func() {
		twenty := func(command func(dir, name string) *exec.Cmd) func() {
			return func() { concurrently(20, func(name string) *exec.Cmd { return command(repository, name) }) }
		}
		r.interleave(l.rounds, candidate{ours, twenty(start), twenty(discard)})
	})
}

// repository has one commit of different files of 1 KB, a hundred to a folder, and is packed.
func (l *lab) repository(files int) string {
	var commit strings.Builder
	commit.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.com> 1767225600 +0000\ndata 4\nAdd\n")
	numbers := rand.New(rand.NewPCG(1, 1))
	for i := range files {
		const lines, line = 32, "value_%04d = %018d\n"
		fmt.Fprintf(&commit, "M 644 inline package%04d/module%02d.py\ndata <<END\n", i/100, i%100)
		for n := range lines {
			fmt.Fprintf(&commit, line, n, numbers.IntN(1e6))
		}
		commit.WriteString("END\n")
	}
	dir := must(os.MkdirTemp(l.work, "repository"))
	create := l.in(dir, "sh", "-ec", "git init --quiet --initial-branch main; git fast-import --quiet; git reset --quiet --hard")
	create.Stdin = strings.NewReader(commit.String())
	output(create)
	return dir
}
