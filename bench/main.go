// Command bench times boxbuild beside a Dockerfile with the same contents, and
// beside the commands that it stands in for, each from the first keystroke to
// the answer. It needs root on Linux, and works on daemons of its own, so that
// "cold" costs nobody their caches.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	rounds, repeats int
	only, json      string
	before, osv     string
	docker28        bool
	// work and image are set for the second half of the program, inside its namespaces.
	work, image string
}

// The groups that need the builder come first, while it is warm from the cold build.
var groups = []struct {
	name    string
	measure func(*lab)
}{
	{"build", (*lab).builds},
	{"services", (*lab).services},
	{"export", (*lab).exports},
	{"registry", (*lab).teammate},
	{"install", (*lab).installs},
	{"prepared", (*lab).prepared},
	{"run", (*lab).runs},
	{"workspace", (*lab).workspaces},
	{"checkpoint", (*lab).checkpoints},
	{"gateway", (*lab).gateway},
	{"setup", (*lab).setup},
	{"clone", (*lab).clones},
	{"apply", (*lab).applying},
	{"sandbox", (*lab).sandboxes},
	{"commands", (*lab).commands},
	{"audit", (*lab).audits},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var names []string
	for _, group := range groups {
		names = append(names, group.name)
	}
	var o options
	flag.StringVar(&o.only, "only", strings.Join(names, ","), "the groups to measure")
	flag.IntVar(&o.rounds, "rounds", 3, "samples of each build, and of other work that takes seconds")
	flag.IntVar(&o.repeats, "repeats", 24, "samples of each quick command")
	flag.BoolVar(&o.docker28, "docker28", true, "also time the builds on the builder inside Docker 28")
	flag.StringVar(&o.json, "json", "bin/bench.json", "where to write every sample")
	flag.StringVar(&o.before, "before", "", "the absolute path of an earlier boxbuild, to compare with in the group workspace")
	flag.StringVar(&o.osv, "osv", "", "a folder with OSV's ECOSYSTEM/all.zip, for the group audit in place of made-up records")
	flag.StringVar(&o.work, "work", "", "internal")
	flag.StringVar(&o.image, "image", "", "internal")
	flag.Parse()
	for name := range strings.SplitSeq(o.only, ",") {
		if !slices.Contains(names, name) {
			log.Fatalf("-only takes some of %s", strings.Join(names, ", "))
		}
	}
	if o.rounds < 1 || o.repeats < 1 {
		log.Fatal("-rounds and -repeats must be at least 1")
	}
	if os.Geteuid() != 0 {
		log.Fatal("the benchmark starts daemons of its own, which needs root")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l := &lab{ctx: ctx, options: o}
	half := l.measure
	if l.work == "" {
		half = l.isolate
	}
	if err := attempt(half); err != nil {
		log.Fatal(err)
	}
}

// measure prints each group as it ends, and goes on after one that fails.
func (l *lab) measure() {
	l.start()
	l.printMachine()
	for _, group := range groups {
		if !slices.Contains(strings.Split(l.only, ","), group.name) || l.ctx.Err() != nil {
			continue
		}
		first, began := len(l.rows), time.Now()
		if err := attempt(func() { group.measure(l) }); err != nil {
			l.row("the rest of this group", "").fail(err)
		}
		printTable(fmt.Sprintf("%s (%.0f s)", group.name, time.Since(began).Seconds()), l.rows[first:])
		l.writeJSON()
	}
	if slices.ContainsFunc(l.rows, (*row).failed) {
		check(errors.New("some rows failed; the reasons are above"))
	}
	check(l.ctx.Err())
}

// failure is what must panics with. It unwinds to the nearest attempt.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func attempt(work func()) (err error) {
	defer func() {
		recovered := recover()
		if failed, ok := recovered.(failure); ok {
			err = failed.error
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	work()
	return nil
}
