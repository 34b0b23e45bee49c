package main

import (
	"crypto/rand"
	"log"
	"os"
	"os/exec"
	"time"

	"boxbuild/internal/box/checkpoint"
	"boxbuild/internal/state"
)

func (l *lab) checkpoints() {
	l.needStockImage()
	small, large := l.tree(10_000), l.tree(500_000)
	const without = "with no checkpoint"
	for size, dir := range map[string]string{"10,000": small, "500,000": large} {
		r := l.row("run true with a checkpoint of "+size+" unchanged files", "s")
		if dir == small {
			r.Targets = []target{{Peer: without, Plus: 0.02}}
		}
		l.race(r, l.candidate(ours, boxbuild, "run", "--workspace", dir, "true"), l.candidate(without, boxbuild, "run", "--workspace", dir, "--expendable", "*", "true"))
	}

	const status = "git status"
	store := l.path("checkpoints")
	l.race(l.row("a checkpoint of 500,000 unchanged files", "s", times(1.5, status)),
		candidate{name: ours, work: func() { l.checkpoint(state.Store(store), large) }},
		l.candidate(status, "git", "-c", "safe.directory=*", "-C", large, "status"))

	sources, media := l.repository(100_000), l.workspace()
	output(l.in(media, "sh", "-ec", "for i in $(seq 20); do head -c 50M /dev/urandom >$i; done"))
	l.firstCheckpoint("100,000 files of 1 KB", sources)
	l.firstCheckpoint("20 files of 50 MB", media)
	l.undoing(sources)

	r := l.row("the client's peak memory with a checkpoint of 500,000 files", "MB", under(150))
	r.try(func() {
		check(os.RemoveAll(must(state.Default()).Path(state.Checkpoints)))
		peak := 0.0
		for _, script := range []string{"true", "true", "echo 1 >p00/p00/p0/module0.py", "rm -r p*"} {
			cmd := l.command(boxbuild, "run", "--workspace", large, "sh", "-c", script)
			measured := l.withPeakMemory(cmd)
			output(cmd)
			log.Printf("%s: %.0f MB", script, measured())
			peak = max(peak, measured())
		}
		r.add(ours, peak)
	})
}

// checkpoint takes one alone, with no box.
func (l *lab) checkpoint(store state.Store, dir string) {
	id := rand.Text()
	must(checkpoint.Begin(l.ctx, store, id, checkpoint.Scope{Folders: []string{dir}, Roots: []string{dir}}, func(string) {}))
	checkpoint.Drop(store, id)
}

func (l *lab) firstCheckpoint(what, dir string) {
	const cp = "cp -a"
	target := l.path("copy")
	remove := func() { check(os.RemoveAll(target)) }
	r := l.row("the first checkpoint of "+what, "s", times(1.5, cp))
	r.try(func() {
		r.interleave(l.rounds, candidate{ours, func() { l.checkpoint(state.Store(target), dir) }, remove}, candidate{cp, func() { l.output("cp", "-a", dir, target) }, remove})
	})
}

func (l *lab) undoing(dir string) {
	const restore = "git restore"
	inBox := func(script string) func() {
		return func() { l.output(boxbuild, "run", "--user", "0", "--workspace", dir, "sh", "-c", script) }
	}
	for what, paths := range map[string]string{"one file": "package0000/module00.py", "100,000 files": "package*"} {
		r := l.row("undo of the deletion of "+what+" in 100,000", "s")
		r.try(func() {
			for range l.rounds {
				for who, cmd := range map[string]*exec.Cmd{ours: l.in(dir, boxbuild, "undo", "--yes"), restore: l.in(dir, "git", "restore", ".")} {
					// Git compares by content whatever is as new as its index, or has another inode.
					time.Sleep(time.Second)
					output(l.in(dir, "git", "status"))
					inBox("rm -r " + paths)()
					r.time(who, func() { output(cmd) })
				}
			}
		})
	}
}
