package main

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	"boxbuild/runtime"
)

var largeRepository = flag.String("repository", "", "a git repository, for the large input of the group commands in place of Go's source")

// A job is a row of the group commands: the same work through the CLI, through the Go API and by a peer.
type job struct {
	// work names the row. The default is the command.
	work string
	// cli has boxbuild's arguments, and peer another program with its own. Spaces separate them.
	cli, peer string
	// says is in the CLI's output.
	says string
	// peerName is for a peer that its first two words do not describe.
	peerName string
	api      func()
	// before and after surround each sample, and are not timed. The peer has afterPeer instead.
	before, after, afterPeer func()
}

// An input is a repository with one of two sizes.
type input struct{ name, dir string }

// commands times the commands that no other group has.
func (l *lab) commands() {
	l.needStockImage()
	// The other groups must not pay for this one's history and events.
	defer func(shared string) { check(os.Setenv("XDG_STATE_HOME", shared)) }(os.Getenv("XDG_STATE_HOME"))
	check(os.Setenv("XDG_STATE_HOME", l.path("commands")))
	engine := must(runtime.Connect(l.ctx, runtime.Options{Warn: func(string) {}}))
	defer func() { check(engine.Close()) }()

	goSource := filepath.Join(l.output("go", "env", "GOROOT"), "src")
	inputs := []input{l.input(filepath.Join(goSource, "net", "http")), l.input(cmp.Or(*largeRepository, goSource))}
	for _, in := range inputs {
		// First, since the others make nonsense of the files.
		l.projectCommands(engine, in)
		l.timeJobs(in.dir, in.name, l.undoJobs(in.dir))
		l.timeJobs(in.dir, in.name, l.workJobs(engine, in.dir))
	}
	l.historyCommands(inputs[0].dir)
	l.sandboxCommands(engine, inputs)
	l.imageCommands()
}

// input commits a folder's files to a new repository, or clones the one that it is.
func (l *lab) input(source string) input {
	dir := l.workspace()
	files := output(l.in(dir, "sh", "-ec", `chown 0 .
		if [ -e "$0/.git" ]; then git -c safe.directory='*' clone --quiet "$0" .; else git init --quiet; fi
		git config user.name Bench; git config user.email bench@example.com; git config gc.auto 0
		if [ ! -e "$0/.git" ]; then git -c core.bigFileThreshold=1 --work-tree "$0" add .; git commit --quiet --message Add; fi
		git reset --quiet --hard; git ls-files | wc -l`, source))
	return input{files + " files", dir}
}

// typed runs boxbuild in a folder.
func (l *lab) typed(dir, words string, more ...string) string {
	return output(l.in(dir, boxbuild, append(strings.Fields(words), more...)...))
}

// once times work that fills a cache.
func (l *lab) once(name string, work func()) {
	r := l.row(name, "s")
	r.try(func() { r.time(ours, work) })
}

// timeJobs gives a quick job half a second, and a slow one its rounds unless they take more than ten.
func (l *lab) timeJobs(dir, size string, jobs []job) {
	for _, j := range jobs {
		r := l.row(strings.TrimSuffix(cmp.Or(j.work, j.cli)+", "+size, ", "), "s")
		sides := []candidate{{ours, func() { expect(l.typed(dir, j.cli), j.says) }, j.after}}
		if j.api != nil {
			sides = append(sides, candidate{"the Go API", j.api, j.after})
		}
		var peer string
		if words := strings.Fields(j.peer); len(words) > 0 {
			peer = cmp.Or(j.peerName, filepath.Base(words[0])+" "+words[1])
			sides = append(sides, candidate{peer, func() { output(l.in(dir, words[0], words[1:]...)) }, j.afterPeer})
			r.Targets = []target{times(0.5, peer)}
		}
		r.try(func() {
			began := time.Now()
			for round := 0; round < l.repeats && time.Since(began) < time.Second/2 || round < l.rounds && time.Since(began) < 10*time.Second; round++ {
				for _, side := range rotated(sides, round) {
					if j.before != nil && side.name != peer {
						j.before()
					}
					r.interleave(1, side)
				}
			}
		})
	}
}
